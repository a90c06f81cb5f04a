// The points at which an operator chooses among its kernels.
//
// A method has a name such as "scan.short_rows", where "scan" is the choice. Its methods are asked in turn:
//
//   if (length <= kWarpSize && prefers("scan.tiny_rows", true)) return ...;
//   if (prefers("scan.short_rows", length < kLong)) return ...;
//   settle_for("scan.long_rows");
//
// What a method needs in order to be right comes before `prefers`; what only makes it quick goes inside. A
// test may then overrule the second, and reach any method with a small input. torch_gpuops/_methods.py sets
// the hook to do so, or to print the choices. Without the hook, a choice costs one load.
#pragma once

extern "C" {
[[gnu::visibility("default")]] inline bool (*gpuops_method_hook)(const char* method, bool is_faster,
                                                                 bool is_last) = nullptr;
}

namespace gpuops {

inline bool prefers(const char* method, bool is_faster) {
  return gpuops_method_hook ? gpuops_method_hook(method, is_faster, false) : is_faster;
}

// Names the method that serves whatever the others have left.
inline void settle_for(const char* method) {
  if (gpuops_method_hook) gpuops_method_hook(method, true, true);
}

}  // namespace gpuops
