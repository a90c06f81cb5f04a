// The head flags of a ragged scan, in the order of scanning. device/grid/head_flags.cuh explains the flags.
#pragma once

#include "device/grid/head_flags.cuh"
#include "scan/api.h"

namespace gpuops::scan {

// The offsets as the scan meets them: mirrored if it goes in reverse, and then moved on by `phase`.
struct ScannedOffsets {
  Segments given;
  int64_t count;
  int phase;
  bool is_reverse;

  __device__ int64_t offset(int64_t i) const {
    return phase + (is_reverse ? given.elements - given.offset(count - i) : given.offset(i));
  }
};

// The element that is scanned first has flag number `phase`. The flags are padded to a multiple of `padding`.
inline const uint32_t* head_flags_of(Context& context, const Scan& scan, int phase, int padding) {
  const ScannedOffsets offsets{*scan.segments, scan.segments->count, phase, scan.is_reverse};
  return find_head_flags(context, offsets, round_up(phase + scan.length + 1, padding));
}

}  // namespace gpuops::scan
