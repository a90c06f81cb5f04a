// The steps of local entropy that are compiled apart from its choice of kernel.
#pragma once

#include "core/method.h"
#include "device/window_plan.cuh"
#include "entropy/entropy.h"

namespace gpuops::entropy {

// Returns false for windows and levels that do not suit it.
bool slide_in_registers(Context&, const Volumes&, const Levels&, const Window&, float* entropy);

// Returns the padded codes. If `greatest` is given, it must be cleared, and gets the greatest of them.
template <class Code>
const Code* quantise(Context&, const Volumes&, const Levels&, const PaddedLayout&, LevelCoding,
                     uint64_t* greatest = nullptr);

}  // namespace gpuops::entropy
