// Stands in front of glibc's header when nvcc compiles, and hides three functions that CUDA declares too.
//
// glibc 2.41 added sinpi and cospi, and 2.42 added rsqrt. It declares them noexcept, and toolkits older than
// those releases do not, which is an error. math.h reads this file once for each type, so it has no guard.

// This macro would look up the vector form of each function by its changed name.
#pragma push_macro("__SIMD_DECL")
#undef __SIMD_DECL
#define __SIMD_DECL(function)

#define cospi glibc_cospi
#define rsqrt glibc_rsqrt
#define sinpi glibc_sinpi
#include_next <bits/mathcalls.h>
#undef cospi
#undef rsqrt
#undef sinpi

#pragma pop_macro("__SIMD_DECL")
