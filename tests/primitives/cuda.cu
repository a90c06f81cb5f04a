// The probes of device/.
#include "core/search.h"
#include "device/block/reduce.cuh"
#include "device/block/scan.cuh"
#include "device/cumulative.cuh"
#include "device/digit_counts.cuh"
#include "device/extremes.cuh"
#include "device/group_offsets.cuh"
#include "device/packing.cuh"
#include "device/padded_output.cuh"
#include "device/ranking.cuh"
#include "device/slide_by_threads.cuh"
#include "device/slide_by_warps.cuh"
#include "device/warp/search.cuh"
#include "probes.h"

namespace probes {
namespace {

constexpr int kThreads = 256, kWarps = kThreads / kWarpSize;

void digit_counts(Context& context, const Arguments& a) {
  count_digits(context, a.as<uint32_t>(0), {a.numbers[0], a.numbers[1]},
               BitField<uint32_t>({DType::kUInt32, false}), {4, a.as<uint64_t>(1), a.as<uint64_t>(2)});
}

__global__ void rank_kernel(const uint8_t* digits, int per_lane, bool is_by_one_warp, int64_t* slots) {
  __shared__ DigitCounters of_warp[kWarps];
  DigitCounters& own = of_warp[warp_index()];
  const int first = warp_index() * kWarpSize * per_lane + lane_index();
  clear_by_warp(own);
  for (int k = 0; k < per_lane; ++k) atomicAdd(&own[digits[first + k * kWarpSize]], 1);
  __syncthreads();
  if (!is_by_one_warp) {
    counts_to_slots_by_block(of_warp);
  } else if (warp_index() == 0) {
    counts_to_slots_by_warp(of_warp);
  }
  __syncthreads();
  for (int k = 0; k < per_lane; ++k)
    slots[first + k * kWarpSize] = claim_slot(own, digits[first + k * kWarpSize]);
}

// In a grid that is not flat, as an extension's may be.
void rank(Context& context, const Arguments& a) {
  rank_kernel<<<dim3(1, 1, 3), kThreads, 0, static_cast<cudaStream_t>(context.stream)>>>(
      a.as<uint8_t>(0), a.numbers[0], a.numbers[1], a.as<int64_t>(1));
}

struct IsMultipleOfThree {
  template <class T>
  __device__ bool operator()(T value) const {
    return value % 3 == 0;
  }

  __device__ uint32_t operator()(FullVec<uint32_t> values) const {
    return (*this)(values[0] + 1) + (*this)(values[1] + 1) + (*this)(values[2] + 1) + (*this)(values[3] + 1);
  }
};

template <class T>
__global__ void pack_kernel(const T* input, Span span, PaddedOutput output) {
  __shared__ Chunk<T> chunk;
  chunk.load(input, span);
  commit_copies();
  await_copies<0>();
  __syncwarp();
  const int kept = pack(chunk, span, IsMultipleOfThree{});
  __syncwarp();
  for (int i = lane_index(); i < kept; i += kWarpSize) static_cast<T*>(output.data)[i] = chunk.elements()[i];
  pad<T>(output, kept);
}

void pack_chunk(Context& context, const Arguments& a) {
  visit_width(a.numbers[0], [&]<class T>(T) {
    launch<pack_kernel<T>>(context, {1, kWarpSize}, a.as<T>(0), Span{0, int(a.numbers[1]), int(a.numbers[2])},
                           PaddedOutput{a.tensors[1], Chunk<T>::kSize, {UINT64_MAX, UINT64_MAX}});
  });
}

// Items have an output if they are one short of a multiple of three, which the zeros around them are not.
void group_offsets(Context& context, const Arguments& a) {
  const GroupOffsets offsets = find_offsets<uint32_t, uint64_t>(
      context, ItemGroups<uint32_t>(a.tensors[0], a.numbers[0]), IsMultipleOfThree{}, a.as<int64_t>(2));
  check_cuda(cudaMemcpyAsync(a.tensors[1], offsets.starts, offsets.groups * sizeof(int64_t),
                             cudaMemcpyDeviceToDevice, static_cast<cudaStream_t>(context.stream)));
}

// A warp for each key, none of which is less than the first value.
__global__ void search_kernel(const int64_t* sorted, int64_t count, const int64_t* keys,
                              Vec<int64_t, 4>* found) {
  const auto holds = [&](int64_t i) { return i < count && sorted[i] <= keys[blockIdx.x]; };
  const Vec<int64_t, 4> all{multiway_search(count, holds), warp_search(count, holds) - 1,
                            galloping_search(holds) - 1};
  if (threadIdx.x == 0) found[blockIdx.x] = all;
}

void search(Context& context, const Arguments& a) {
  launch<search_kernel>(context, {a.numbers[1], kWarpSize}, a.as<int64_t>(0), a.numbers[0], a.as<int64_t>(1),
                        a.as<Vec<int64_t, 4>>(2));
}

// A value for each thread, in the row that `rows` names.
struct ScatteredReader {
  using Float = float;
  static constexpr int kThreads = probes::kThreads;
  const float* values;
  const int64_t* rows;

  template <class Scan>
  __device__ void read(Scan scan) const {
    scan(rows[grid_thread_index()], [&](auto add) { add(values[grid_thread_index()]); });
  }
};

__global__ void ranges_kernel(const SharedExtremes* found, Range* ranges) {
  ranges[threadIdx.x] = found[threadIdx.x].range();
}

void extremes(Context& context, const Arguments& a) {
  SharedExtremes* found = cleared_scratch<SharedExtremes>(context, a.numbers[1]);
  find_row_extremes(context, a.numbers[0] / kThreads, ScatteredReader{a.as<float>(0), a.as<int64_t>(1)},
                    found);
  launch<ranges_kernel>(context, {1, int(a.numbers[1])}, found, a.as<Range>(2));
}

__global__ void cumulative_kernel(const int64_t* counts, int bins, int64_t* below, int64_t* bins_of_ranks) {
  const auto cumulative = cumulative_counts<kThreads>(bins, [&](int bin) { return counts[bin]; });
  cumulative.for_each([&](auto at) { below[at.bin] = at.below; });
  for (int64_t rank = 0; rank < cumulative.total(); ++rank) {
    const int bin = cumulative.locate(rank).bin;
    if (threadIdx.x == rank % kThreads) bins_of_ranks[rank] = bin;
  }
}

void cumulative(Context& context, const Arguments& a) {
  launch<cumulative_kernel>(context, {1, kThreads}, a.as<int64_t>(0), int(a.numbers[0]), a.as<int64_t>(1),
                            a.as<int64_t>(2));
}

__global__ void reduce_kernel(const uint64_t* values, uint64_t* least, uint64_t* before) {
  least[threadIdx.x] = block_reduce(values[threadIdx.x], Minimum{});
  before[threadIdx.x] = block_scan<kAnyThreads>(values[threadIdx.x]).before;
}

void reduce(Context& context, const Arguments& a) {
  launch<reduce_kernel>(context, {1, int(a.numbers[0])}, a.as<uint64_t>(0), a.as<uint64_t>(1),
                        a.as<uint64_t>(2));
}

struct PairsOnDevice : Pairs {
  using Pairs::result;

  __device__ void tabulate(int) const {}
  static int staged_bytes(int) { return 0; }
  __device__ void stage(void*, int) const {}

  template <class Sum>
  __device__ Pairs in_thread(const void*, int) const {
    return *this;
  }

  template <class Sum>
  __device__ PairsOnDevice in_warp(int) const {
    return *this;
  }

  template <class CountOf>
  __device__ int64_t read(int64_t sum, CountOf count_of) const {
    return result(sum, count_of);
  }

  __device__ int64_t result(int64_t reading) const { return reading; }
};

__global__ void codes_kernel(const uint8_t* levels, PaddedLayout layout, LevelCoding coding, uint32_t* codes,
                             CodeRange* range) {
  codes[layout.start_of(0, 1) + blockIdx.x * layout.row_pitch + threadIdx.x] =
      coding.of_level(levels[grid_thread_index()]);
  if (grid_thread_index() == 0) *range = {~uint64_t(coding.of_level(0)), coding.of_level(255)};
}

// The footprint is on the host.
void slide(Context& context, const Arguments& a) {
  const Extent image{1, a.numbers[0], a.numbers[1]};
  const Window window{{1, a.numbers[2], a.numbers[3]}, a.as<uint8_t>(1), true};
  const LevelCoding coding = LevelCoding::for_window(window);
  const bool is_by_threads = a.numbers[4];
  const PairsOnDevice pairs{{is_by_threads ? coding.of_level(3) : 0}};
  if (is_by_threads)
    return SlideByThreads<PairsOnDevice>(image, window, 256)
        .run(context, a.as<uint8_t>(0), 1, pairs, a.as<int64_t>(2));
  const PaddedLayout layout(image, window.extent);
  uint32_t* codes = cleared_scratch<uint32_t>(context, layout.size(1));
  CodeRange* range = context.scratch<CodeRange>(1);
  launch<codes_kernel>(context, {image.height, int(image.width)}, a.as<uint8_t>(0), layout, coding, codes,
                       range);
  slide_by_warps(context, codes, range, 1, image, window, 256, pairs, a.as<int64_t>(2));
}

void upload_bytes(Context& context, const Arguments& a) {
  check_cuda(cudaMemcpyAsync(a.tensors[0], upload(context, a.tensors[1], a.numbers[0]), a.numbers[0],
                             cudaMemcpyDeviceToDevice, static_cast<cudaStream_t>(context.stream)));
}

constexpr int kStaticWords = 256;

// Each block counts itself, by way of its static shared memory.
__global__ void roll_call_kernel(int64_t* blocks) {
  __shared__ volatile int words[kStaticWords];
  words[threadIdx.x % kStaticWords] = 1;
  __syncthreads();
  if (threadIdx.x == 0) atomic_add(blocks, int64_t(words[blockIdx.x % kWarpSize]));
}

void roll_call(Context& context, const Arguments& a) {
  launch<roll_call_kernel>(context, {a.numbers[0], int(a.numbers[1]), int(a.numbers[2]), a.numbers[3] != 0},
                           a.as<int64_t>(0));
}

__global__ void limits_kernel(Device device, int64_t* limits) {
  limits[0] = device.multiprocessors, limits[1] = device.threads_per_multiprocessor;
  limits[2] = device.shared_per_block, limits[3] = device.l2_bytes;
}

void limits(Context& context, const Arguments& a) {
  launch<limits_kernel>(context, {1, 1}, current_device(), a.as<int64_t>(0));
}

}  // namespace

Probes all_probes() {
  return {{"digit_counts", digit_counts},   {"rank", rank},           {"pack", pack_chunk},
          {"group_offsets", group_offsets}, {"search", search},       {"extremes", extremes},
          {"cumulative", cumulative},       {"reduce", reduce},       {"slide", slide},
          {"upload", upload_bytes},         {"roll_call", roll_call}, {"limits", limits}};
}

}  // namespace probes
