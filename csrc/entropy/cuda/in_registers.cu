// Entropy in square boxes of side 3, 5 or 7 with at most 16 levels, whose counts fit in registers.
//
// A thread slides four neighbouring windows down the image. A table turns each byte into a 64-bit word with a
// 1 in its level's nibble, so adding words counts a row of a window. Rows join and leave 16 byte-wide
// counters, and one dot product turns two counters into the address of their c log c. Both tables have a copy
// for each bank.
#include "device/launch.cuh"
#include "device/warp/lanes.cuh"
#include "entropy/cuda/methods.cuh"
#include "entropy/cuda/strips.cuh"

namespace gpuops::entropy {
namespace {

constexpr int kLevels = 16;
constexpr int kThreads = 512;  // More would leave too few registers for the ring of rows.
constexpr int kPixels = 4;
constexpr int kEntryBytes = 4 * kWarpSize;  // An entry of either table takes this, with all its copies.
constexpr int kLargestArea = 49;

// A term has c log c in its high bits and c in its low bits, so a sum of terms also counts the elements.
constexpr int kCountBits = 6;
constexpr int kTermFractionBits = 17;

struct Lookups {
  int8_t level_of_byte[256];
  uint32_t terms[kLargestArea + 1];
};

constexpr int kOutside = 256;  // This value stands for a byte outside the image.

using Nibbles = Vec<uint32_t, 2>;

// With kPaired, an entry has the sum of two terms, which halves the lookups and takes 85 KiB for 5 x 5.
template <int kSide, bool kPaired>
struct Tables {
  static constexpr int kCounts = kSide * kSide + 1, kEntries = kPaired ? kCounts * kCounts : kCounts;

  // What the entropy of a window of n elements needs: the term of n, and the factor that divides by n.
  struct alignas(8) Whole {
    uint32_t term;
    float scale;
  };

  Nibbles one_hot[kOutside + 1][kEntryBytes / sizeof(Nibbles)];
  uint32_t terms[kEntries][kWarpSize];
  Whole wholes[kCounts];

  __device__ void fill(const Lookups& lookups) {
    using Quad = Vec<uint32_t, 4>;
    constexpr int kQuads = kEntryBytes / sizeof(Quad);
    for (int i = threadIdx.x; i < (kOutside + 1) * kQuads; i += kThreads) {
      const int level = i / kQuads == kOutside ? kNoBin : lookups.level_of_byte[i / kQuads];
      const uint64_t word = level == kNoBin ? 0 : uint64_t(1) << 4 * level;
      reinterpret_cast<Vec<uint64_t, 2>*>(one_hot)[i] = Vec<uint64_t, 2>{{word, word}};
    }
    if (const int n = threadIdx.x; n < kCounts)
      wholes[n] = {lookups.terms[n], 1.f / (max(n, 1) << (kCountBits + kTermFractionBits))};
    __syncthreads();
    for (int i = threadIdx.x; i < kEntries * kQuads; i += kThreads) {
      const uint32_t term = wholes[i / kQuads % kCounts].term + wholes[i / kQuads / kCounts].term;
      reinterpret_cast<Quad*>(terms)[i] = {term, term, term, term};
    }
    __syncthreads();
  }
};

// One lane's copies of the tables.
template <int kSide, bool kPaired>
class Reader {
 public:
  using Shared = Tables<kSide, kPaired>;

  __device__ explicit Reader(const Shared& tables)
      : tables_(tables),
        one_hot_(shared_address(&tables.one_hot[0][threadIdx.x % (kEntryBytes / sizeof(Nibbles))])),
        terms_(shared_address(&tables.terms[0][lane_index()])) {}

  __device__ Nibbles nibbles_of(uint32_t bytes, int which, bool is_inside) const {
    uint32_t address = __dp4a(bytes, uint32_t(kEntryBytes) << 8 * which, one_hot_);
    keep_in_register(address);  // Otherwise the choice below becomes a branch.
    return shared_at<Nibbles>(is_inside ? address : one_hot_ + kOutside * kEntryBytes);
  }

  __device__ float entropy_of(const uint32_t (&counters)[4]) const {
    uint32_t sum = 0;
#pragma unroll
    for (const uint32_t four : counters) {
      if constexpr (kPaired) {
        constexpr uint32_t kPitches = kEntryBytes * Shared::kCounts << 16 | kEntryBytes;
        sum += shared_at<uint32_t>(__dp2a_lo(kPitches, four, terms_)) +
               shared_at<uint32_t>(__dp2a_hi(kPitches, four, terms_));
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i)
          sum += shared_at<uint32_t>(__dp4a(four, uint32_t(kEntryBytes) << 8 * i, terms_));
      }
    }
    const auto whole = tables_.wholes[sum % (1 << kCountBits)];
    return (whole.term - sum) * whole.scale;
  }

 private:
  const Shared& tables_;
  uint32_t one_hot_, terms_;
};

// The bytes under a thread's windows in one row, as the aligned words that hold them.
template <int kBytes>
struct Segment {
  static constexpr int kWords = ceil_div(kBytes + 3, 4);

  uint32_t words[kWords];

  // Bytes beside the row are its neighbours', and are ignored later. Only the array's own ends need care.
  __device__ void load(const uint8_t* first, bool is_far_from_ends, const uint8_t* begin,
                       const uint8_t* end) {
    const uint8_t* aligned = first - reinterpret_cast<uintptr_t>(first) % 4;
    if (is_far_from_ends) {
#pragma unroll
      for (int i = 0; i < kWords; ++i) words[i] = __ldg(reinterpret_cast<const uint32_t*>(aligned) + i);
    } else {
#pragma unroll
      for (int i = 0; i < kWords; ++i) words[i] = load_near_end(aligned + 4 * i, begin, end);
    }
  }

  __device__ __noinline__ static uint32_t load_near_end(const uint8_t* bytes, const uint8_t* begin,
                                                        const uint8_t* end) {
    uint32_t word = 0;
    for (int i = 0; i < 4; ++i) word |= bytes + i >= begin && bytes + i < end ? bytes[i] << 8 * i : 0;
    return word;
  }

  // Returns bytes 4 i to 4 i + 3, given the address that was loaded.
  __device__ uint32_t word(int i, uint32_t address) const {
    return __funnelshift_r(words[i], words[min(i + 1, kWords - 1)], 8 * address);
  }
};

// Writes `count` values with as few stores as the row's alignment allows.
__device__ __forceinline__ void store(float* output, Vec<float, kPixels> values, int count) {
  using Two = Vec<float, 2>;
  if (count == kPixels && is_aligned(output, sizeof(values))) {
    store_whole(output, values);
  } else if (count < kPixels) {
#pragma unroll
    for (int i = 0; i < kPixels - 1; ++i) {
      if (i < count) output[i] = values[i];
    }
  } else if (is_aligned(output, sizeof(Two))) {
    reinterpret_cast<Two*>(output)[0] = {values[0], values[1]};
    reinterpret_cast<Two*>(output)[1] = {values[2], values[3]};
  } else {
    output[0] = values[0], output[3] = values[3];
    *reinterpret_cast<Two*>(output + 1) = {values[1], values[2]};
  }
}

template <int kSide, bool kPaired>
__global__ __launch_bounds__(kThreads, 1) void in_registers_kernel(const uint8_t* bytes, int64_t planes,
                                                                   Extent extent, Strips strips,
                                                                   const __grid_constant__ Lookups lookups,
                                                                   float* entropy) {
  constexpr int kReach = kSide / 2, kBytes = kPixels + 2 * kReach;
  auto& shared = *dynamic_shared<Tables<kSide, kPaired>>();
  shared.fill(lookups);
  const Reader<kSide, kPaired> tables(shared);
  const int64_t width = extent.width;
  const Strip strip(grid_thread_index(), ceil_div(width, kPixels), strips, extent.height);
  if (strip.plane >= planes) return;

  // Rows are numbered from the first that the strip's windows reach, and bytes likewise.
  const int64_t x = strip.column * kPixels, start = (strip.plane * extent.height + strip.top) * width + x;
  const int rows = strip.height + 2 * kReach, first_row = max(kReach - strip.top, 0);
  const int end_row = min(extent.height - strip.top + kReach, rows), pixels = min(width - x, kPixels);
  uint32_t columns_inside = ~0u << max(kReach - x, 0) & ~(~0u << min(width - x + kReach, kBytes));
  keep_in_register(columns_inside);
  const int64_t size = planes * extent.height * width, corner = start - kReach * width - kReach;
  const int first_safe_row = ceil_div(max(3 - corner, 0), width);
  const uint32_t safe_rows =
      clamp<int64_t>((size - corner - 4 * Segment<kBytes>::kWords) / width - first_safe_row, 0, INT32_MAX);
  const uint8_t* source = bytes + corner;
  float* output = entropy + start;

  // One row is loaded ahead into registers, and later ones into L2. A side of 7 leaves no register for that.
  constexpr int kPrefetchedRows = kSide < 7 ? 4 : 0;
  Segment<kBytes> ahead;
  uint32_t address = reinterpret_cast<uintptr_t>(source);
  const auto load = [&](int row) {
    ahead.load(source, row - first_safe_row < safe_rows, bytes, bytes + size);
    if (kPrefetchedRows && row + kPrefetchedRows - first_safe_row < safe_rows)
      prefetch_to_l2(source + kPrefetchedRows * width);
    source += width;
  };
  load(0);

  // The loop is unrolled by the window's height, so that the ring is indexed by constants.
  Nibbles row_counts[kSide][kPixels] = {};
  uint32_t counters[kPixels][4] = {};
  for (int base = 0; base < rows; base += kSide) {
#pragma unroll
    for (int k = 0; k < kSide; ++k, address += width) {
      const int row = base + k;
      const uint32_t inside = row >= first_row && row < end_row ? columns_inside : 0;
      Nibbles of_byte[kBytes];
#pragma unroll
      for (int i = 0; i < kBytes; ++i)
        of_byte[i] = tables.nibbles_of(ahead.word(i / 4, address), i % 4, inside >> i & 1);
      if (row + 1 < end_row) load(row + 1);

#pragma unroll
      for (int half = 0; half < 2; ++half) {
        uint32_t in_row = 0;
#pragma unroll
        for (int i = 0; i < kSide; ++i) in_row += of_byte[i][half];
#pragma unroll
        for (int p = 0; p < kPixels; ++p) {
          if (p > 0) in_row += of_byte[p + kSide - 1][half] - of_byte[p - 1][half];
          // Biased by 8, no nibble borrows from the next.
          const uint32_t change = in_row - row_counts[k][p][half] + 0x88888888;
          row_counts[k][p][half] = in_row;
          counters[p][2 * half] += (change & 0x0f0f0f0f) - 0x08080808;
          counters[p][2 * half + 1] += (change >> 4 & 0x0f0f0f0f) - 0x08080808;
        }
      }
      if (row >= 2 * kReach && row < rows) {
        Vec<float, kPixels> values;
#pragma unroll
        for (int p = 0; p < kPixels; ++p) values[p] = tables.entropy_of(counters[p]);
        store(output, values, pixels);
        output += width;
      }
    }
  }
}

template <int kSide, bool kPaired>
void launch_for(Context& context, const uint8_t* bytes, const Volumes& volumes, const Lookups& lookups,
                float* entropy) {
  const int64_t planes = volumes.count * volumes.extent.depth,
                columns = planes * ceil_div(volumes.extent.width, kPixels);
  const Strips strips(columns, volumes.extent.height, current_device().multiprocessors * kThreads, 2 * kSide);
  launch<in_registers_kernel<kSide, kPaired>>(
      context, {ceil_div(columns * strips.count, kThreads), kThreads, sizeof(Tables<kSide, kPaired>)}, bytes,
      planes, volumes.extent, strips, lookups, entropy);
}

}  // namespace

bool fits_in_registers(const Problem& problem) {
  const auto [depth, side, width] = problem.window.extent;
  return problem.levels.count <= kLevels && !problem.window.footprint && depth == 1 && width == side &&
         (side == 3 || side == 5 || side == 7);
}

void slide_in_registers(Context& context, const Problem& problem) {
  const Volumes& volumes = problem.volumes;

  static const Lookups kTermsOnly = [] {
    Lookups lookups{};
    for (int n = 0; n <= kLargestArea; ++n)
      lookups.terms[n] = n_log_n(n, kTermFractionBits) << kCountBits | n;
    return lookups;
  }();
  Lookups lookups = kTermsOnly;
  const uint8_t* bytes = static_cast<const uint8_t*>(volumes.data);
  if (width_of(volumes.dtype) == 1 && !volumes.mask) {  // Bytes are quantised as they are read.
    const auto bins = bins_of<EvenBins<double>>(problem.levels, 0);
    for (int byte = 0; byte < 256; ++byte)
      lookups.level_of_byte[byte] = bins(decode<int>(volumes.dtype, byte));
  } else {
    bytes = static_cast<const uint8_t*>(
        quantise(context, problem, PaddedLayout(volumes.extent, {1, 1, 1}), LevelCoding{1}, 1));
    for (int code = 0; code < 256; ++code) lookups.level_of_byte[code] = code <= kLevels ? code - 1 : kNoBin;
  }
  const int side = problem.window.extent.width;
  const bool can_pair_5 = sizeof(Tables<5, true>) <= current_device().shared_per_block;
  const auto launch = side == 3    ? launch_for<3, true>
                      : side == 7  ? launch_for<7, false>
                      : can_pair_5 ? launch_for<5, true>
                                   : launch_for<5, false>;
  launch(context, bytes, volumes, lookups, problem.entropy);
}

}  // namespace gpuops::entropy
