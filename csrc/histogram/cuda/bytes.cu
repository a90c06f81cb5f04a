// Histograms of bytes, planar or with up to four interleaved channels.
//
// A byte is its own counter's index, so a sample costs an extract, an address and an atomic. The bin rule
// is applied afterwards, to 256 counts.
#include <array>

#include "histogram/cuda/methods.cuh"

namespace gpuops::histogram {
namespace {

constexpr int kPatterns = 256;

// This is one instruction, where the compiler would shift and mask.
template <int N>
__device__ __forceinline__ int byte_of(const Vec<uint8_t, N>& bytes, int i) {
  if constexpr (N == kVectorBytes)
    return __byte_perm(bit_cast<Vec<uint32_t, 4>>(bytes)[i / 4], 0, 0x4440 + i % 4);
  return bytes[i];
}

template <int kChannelCount, bool kMasked>
class ByteTally {
 public:
  static constexpr int kChannels = kChannelCount;
  using SideInput = MaskIf<kMasked>;

  __device__ ByteTally(const Binning& binning, int64_t row, int copies, int64_t* counts)
      : binning_(binning),
        row_(row),
        counts_(counts),
        counters_(dynamic_shared<char>(), kChannels * kPatterns, copies) {}

  __device__ void clear() const { counters_.clear(); }

  template <class Read>
  __device__ void count(Read read) const {
    read([&](int64_t index, const auto& bytes, uint32_t kept) { add(index, bytes, kept); });
  }

  template <int N>
  __device__ void add(int64_t index, const Vec<uint8_t, N>& bytes, uint32_t kept) const {
    // 2^16 is 1 modulo 3, so three channels can fold the index and spare a 64-bit division.
    const uint32_t folded = kChannels == 3 ? uint32_t(index >> 16) + uint16_t(index) : uint32_t(index);
    const int first_channel = folded % kChannels;
#pragma unroll
    for (int phase = 0; phase < kChannels; ++phase) {
      const int channel = first_channel + phase - (first_channel + phase >= kChannels ? kChannels : 0);
      const LaneCounters<> counters = counters_.from(channel * kPatterns);
#pragma unroll
      for (int i = phase; i < N; i += kChannels) {
        if (kept >> i & 1) counters.add(byte_of(bytes, i));
      }
    }
  }

  __device__ void flush(DType dtype) const {
    for (int slot = threadIdx.x; slot < kChannels * kPatterns; slot += blockDim.x) {
      const uint32_t total = counters_.total(slot);
      const int channel = slot / kPatterns;
      const int bin = total ? binning_.of_byte(row_ + channel, dtype, slot % kPatterns) : kNoBin;
      if (bin != kNoBin) atomic_add(counts_ + int64_t(channel) * binning_.bins + bin, total);
    }
  }

 private:
  const Binning& binning_;
  int64_t row_;
  int64_t* counts_;
  LaneCounters<> counters_;
};

template <int kChannels, bool kMasked = false>
void count_channels(Context& context, const Samples& samples, const Binning& binning, int64_t* counts) {
  constexpr int kSlots = kChannels * kPatterns;
  const StreamPlan plan(samples, kChannels, LaneCounters<>::bytes_for(kSlots, 1));
  const int copies = plan.copies_for(kSlots);
  launch_stream<uint8_t, ByteTally<kChannels, kMasked>>(context, samples, binning, plan, copies,
                                                        LaneCounters<>::bytes_for(kSlots, copies), counts);
}

}  // namespace

void count_bytes(Context& context, const Samples& samples, const Binning& binning, int channels,
                 int64_t* counts) {
  if (samples.mask.data) return count_channels<1, true>(context, samples, binning, counts);
  constexpr std::array kByChannels{count_channels<1>, count_channels<2>, count_channels<3>,
                                   count_channels<4>};
  kByChannels[channels - 1](context, samples, binning, counts);
}

}  // namespace gpuops::histogram
