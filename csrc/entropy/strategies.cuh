// The steps of local entropy that are compiled apart from its choice of kernel.
#pragma once

#include "core/method.h"
#include "device/warp_window.cuh"
#include "entropy/entropy.h"

namespace gpuops::entropy {

// Returns false for windows and levels that do not suit it.
bool slide_in_registers(Context&, const Volumes&, const Levels&, const Window&, float* entropy);

// Returns the padded codes. If `range` is given, it must be cleared, and gets theirs.
template <class Code>
const Code* quantise(Context&, const Volumes&, const Levels&, const PaddedLayout&, LevelCoding,
                     CodeRange* range = nullptr);

}  // namespace gpuops::entropy
