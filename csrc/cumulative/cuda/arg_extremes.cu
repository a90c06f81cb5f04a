// The GPU's running minima and maxima with their positions.
//
// Each element becomes one integer, and the scan is a plain maximum of those. Among equal keys the later
// position wins. The element's top bit comes last, since its key does not tell -0 from +0.
//
//   | ordered key | position | top bit |
#include "cumulative/extremes.h"
#include "scan/cuda/kernels.cuh"

namespace gpuops::cumulative {
namespace {

template <class Bits>
using Record = std::conditional_t<sizeof(Bits) == 4, uint64_t, unsigned __int128>;

template <class Bits>
struct ArgTypes : scan::BasicTypes<Maximum, Bits, int64_t, Record<Bits>> {
  static constexpr bool kMayBeRagged = false;
  static constexpr int kBits = 8 * sizeof(Bits);
  template <class Carry>
  using Of = scan::PlainTypes<Maximum, Carry>;

  struct Line {
    struct Element {
      Bits bits;
      uint32_t position;
    };

    KeyOrder<Bits> order{DType::kUInt64, false};
    Bits flip;
    Bits* values;
    int64_t length, stride;

    __device__ Element read(Bits bits, int64_t position) const { return {bits, uint32_t(position)}; }

    __device__ Record<Bits> lift(Element element) const {
      const uint32_t low = element.position << 1 | element.bits >> (kBits - 1);
      return Record<Bits>(order(element.bits ^ flip)) << kBits | low;
    }

    // For the key of the NaNs, `bits_of` happens to give a NaN.
    __device__ int64_t lower(Record<Bits> record, int64_t position) const {
      const Bits bits = order.bits_of(record >> kBits) ^ flip;
      if (uint64_t(position) < length)
        values[position * stride] = bits << 1 >> 1 | Bits(record) << (kBits - 1);
      return uint32_t(record) >> 1;
    }
  };

  Line first_line;

  __device__ Line line(int64_t outer, int64_t inner) const {
    Line line = first_line;
    line.values += outer * line.length * line.stride + inner;
    return line;
  }
};

struct ArgExtremes {
  const ArgScan& job;

  template <class F>
  void visit(const Scan& scan, F&& f) const {
    const auto with = [&]<class Bits>(Bits) {
      const Bits flip = job.is_min ? reversing_bits<Bits>(scan.input_dtype) : 0;
      f(ArgTypes<Bits>{
          {}, {{scan.input_dtype, false}, flip, static_cast<Bits*>(job.values), scan.length, scan.inner}});
    };
    width_of(scan.input_dtype) == 4 ? with(uint32_t{}) : with(uint64_t{});
  }
};

void scan_with_positions(Context& context, const ArgScan& job) {
  scan::scan_by_best_method(context, job.scan, ArgExtremes{job});
}

}  // namespace

GPUOPS_EXPORT(arg_scans, scan_with_positions);

}  // namespace gpuops::cumulative
