// Every instruction that needs inline PTX, or that older GPUs lack, with a plain path beside it.
#pragma once

#include <cuda_runtime.h>

#include "core/common.h"

namespace gpuops {

// An asynchronous copy to shared memory takes twice as long if it straddles these boundaries.
constexpr int kSharedAlignment = 128;

template <class T>
__device__ __forceinline__ T* dynamic_shared() {
  extern __shared__ __align__(kSharedAlignment) unsigned char dynamic_shared_bytes[];
  return reinterpret_cast<T*>(dynamic_shared_bytes);
}

// These two reach shared memory by its 32-bit addresses, which a loop can compute in a single instruction.
__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

template <class T>
__device__ __forceinline__ T& shared_at(uint32_t address) {
  return *static_cast<T*>(__cvta_shared_to_generic(address));
}

// These load words that blocks exchange while they run. A word itself says whether it is valid, so no fence
// is needed.
__device__ __forceinline__ uint32_t load_relaxed(const uint32_t* address) {
  uint32_t word;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(word) : "l"(address));
  return word;
}

__device__ __forceinline__ uint64_t load_relaxed(const uint64_t* address) {
  uint64_t word;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(address));
  return word;
}

// Loads a word that an earlier kernel wrote, and that every block reads first. The word stays in L1 while
// other data streams through.
__device__ __forceinline__ uint32_t load_resident(const uint32_t* address) {
  uint32_t word;
  asm volatile("ld.global.L1::evict_last.u32 %0, [%1];" : "=r"(word) : "l"(address));
  return word;
}

// A kernel that is launched as `dependent` must call this before it touches global memory.
__device__ __forceinline__ void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The same for one of a chain of brief kernels. It also lets the next kernel's blocks start and wait. Those
// go to whichever multiprocessors are free, which spreads a grid of one or two waves unevenly.
__device__ __forceinline__ void await_turn_in_chain() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  await_earlier_kernels();
}

__device__ __forceinline__ void store_relaxed(uint32_t* address, uint32_t word) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(address), "r"(word));
}

__device__ __forceinline__ void store_relaxed(uint64_t* address, uint64_t word) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(address), "l"(word));
}

// Starts a copy from global to shared memory that holds no register while it is in flight.
template <class T>
__device__ __forceinline__ void copy_async(T* shared, const T* global) {
#if __CUDA_ARCH__ >= 800
  const uint32_t target = shared_address(shared);
  if constexpr (sizeof(T) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(global) : "memory");
  } else if constexpr (sizeof(T) >= 4) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(target), "l"(global), "n"(sizeof(T))
                 : "memory");
  } else {
    *shared = *global;
  }
#else
  *shared = *global;
#endif
}

// Closes a group of this thread's copies.
__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but this thread's newest `kPending` groups.
template <int kPending>
__device__ __forceinline__ void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

// Hides where a value came from, or the compiler would work it out again in every round of a loop.
__device__ __forceinline__ void keep_in_register(uint32_t& value) { asm volatile("" : "+r"(value)); }

// Stores 16 bytes in one instruction. The compiler may split a plain store, to share it with a neighbouring
// scalar path.
template <class Vector>
__device__ __forceinline__ void store_whole(void* global, const Vector& vector) {
  const auto [x, y, z, w] = bit_cast<uint4>(vector);
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(global), "r"(x), "r"(y), "r"(z), "r"(w));
}

// __byte_perm, without its masking of a selector that is not a constant.
__device__ __forceinline__ uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector) {
  asm("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(selector));
  return low;
}

// A hint that this address will soon be read.
__device__ __forceinline__ void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// The same for a whole range. One thread calls it.
template <class T>
__device__ __forceinline__ void prefetch_to_l2(const T* data, int count) {
#if __CUDA_ARCH__ >= 900
  const uintptr_t begin = round_up(reinterpret_cast<uintptr_t>(data), kVectorBytes);
  const int bytes = int(reinterpret_cast<uintptr_t>(data + count) - begin) & -kVectorBytes;
  if (bytes > 0) asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(begin), "r"(bytes));
#endif
}

// A product, and a product added to a sum, that keep subnormals even under --use_fast_math or -ftz=true.
__device__ __forceinline__ float multiply_unflushed(float a, float b) {
  asm("mul.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

__device__ __forceinline__ float multiply_add_unflushed(float a, float b, float sum) {
  asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(sum) : "f"(a), "f"(b));
  return sum;
}

// The lanes whose low byte is the same as this one's: eight votes, which beat the `match` instruction. The
// logic unit is the bottleneck, so this is spelt out to negate on the multiplier and to merge three masks at
// a time.
__device__ __forceinline__ uint32_t lanes_with_same_byte(uint32_t byte) {
  // ~x is -x - 1. Given a literal -1, the assembler would turn that product back into a subtraction.
  // A __constant__ would hide it too, but costs every launch of its module 0.3 us; and what follows from the
  // grid's size, the assembler works out again for each key.
  int minus_one;
  asm("{ .reg .b32 rest; mov.u32 %0, %%lanemask_lt; mov.u32 rest, %%lanemask_ge; or.b32 %0, %0, rest; }"
      : "=r"(minus_one));
  uint32_t agreeing[8];
#pragma unroll
  for (int bit = 0; bit < 8; ++bit) {
    asm volatile(
        "{ .reg .pred set;\n"
        "  and.b32 %0, %1, %2;\n"
        "  setp.ne.u32 set, %0, 0;\n"
        "  vote.sync.ballot.b32 %0, set, 0xffffffff;\n"
        "  @!set mad.lo.s32 %0, %0, %3, %3; }"
        : "=r"(agreeing[bit])
        : "r"(byte), "r"(1u << bit), "r"(minus_one));
  }
  // The plain `and` comes first. After a `lop3`, ptxas 13.0 folds it to zero where it knows the votes to be
  // alike.
  uint32_t lanes = agreeing[0] & agreeing[1];
#pragma unroll
  for (int bit = 2; bit < 8; bit += 2) {
    asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(lanes) : "r"(agreeing[bit]), "r"(agreeing[bit + 1]));
  }
  return lanes;
}

}  // namespace gpuops
