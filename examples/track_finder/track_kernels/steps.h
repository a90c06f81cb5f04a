// A step is a structure of pointers whose call operator handles one item, on either device.
#pragma once

#include "association.h"
#include "seeding.h"
#include "skewlets.h"

namespace tracks {

// Calls `step(i)` for each i below `count`. cpu.cpp and cuda.cu each define it; `stream` is a cudaStream_t.
template <class Step>
void run(const Step& step, int64_t count, void* stream);

}  // namespace tracks
