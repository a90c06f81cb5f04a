// The operators that write something for each entry: gathers, dot products, a softmax's second pass, and the
// numbers of segments. Each has one method.
#include <cstring>

#include "host/threads.h"
#include "reduce/cpu/tuning.h"
#include "reduce/keys.h"
#include "reduce/softmax.h"

namespace gpuops::reduce {
namespace {

// kBytes is the size of a row, or 0 if that is known only at run time.
template <int kBytes, class Id>
void copy_rows(const Gather job, int64_t slab, int64_t begin, int64_t end) {
  const int64_t bytes = kBytes ? kBytes : job.row_bytes;
  const Id* ids = static_cast<const Id*>(job.ids.indices.data);
  const char* input = static_cast<const char*>(job.input) + slab * job.slab_stride;
  char* output = static_cast<char*>(job.output) + (slab * job.entries + begin) * bytes;
  for (int64_t entry = begin; entry < end; ++entry, output += bytes) {
    // Short rows need no prefetch, since the processor runs far enough ahead by itself.
    if (!kBytes && entry + tuning::kRowsAhead < end)
      __builtin_prefetch(input +
                         max(job.ids.checked(ids[entry + tuning::kRowsAhead], job.rows), 0) * job.stride);
    const int64_t row = job.ids.checked(ids[entry], job.rows);
    row == kNoRow ? std::memset(output, 0, bytes) : std::memcpy(output, input + row * job.stride, bytes);
  }
}

template <int kBytes>
void copy_rows(const Gather& job) {
  parallel_for(job.slabs * job.entries, ceil_div(kGrain, 1 + job.row_bytes / 16),
               [&](int64_t begin, int64_t end) {
                 for (int64_t slab = begin / job.entries; slab * job.entries < end; ++slab) {
                   const int64_t first = max(begin - slab * job.entries, 0),
                                 last = min(end - slab * job.entries, job.entries);
                   job.ids.indices.width == 8 ? copy_rows<kBytes, int64_t>(job, slab, first, last)
                                              : copy_rows<kBytes, int32_t>(job, slab, first, last);
                 }
               });
}

void gather(Context&, const Gather& job) {
  const int64_t bytes = job.row_bytes;
  if (bytes > kVectorBytes || !std::has_single_bit(uint64_t(bytes))) return copy_rows<0>(job);
  visit_unit(nullptr, bytes, [&](auto unit) { copy_rows<sizeof(unit)>(job); });
}

// Eight running sums let the compiler vectorise the loop without changing its order.
template <class T>
double dot(const T* a, const T* b, int64_t count) {
  constexpr int kLanes = 8;
  double sum = 0, lanes[kLanes] = {};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += double(a[i + lane]) * double(b[i + lane]);
  }
  for (int lane = 0; i > 0 && lane < kLanes; ++lane) sum += lanes[lane];
  for (; i < count; ++i) sum += double(a[i]) * double(b[i]);
  return sum;
}

void dots(Context&, const Dots& job) {
  visit_float_dtype(job.a.dtype, [&]<class T>(T) {
    const T *a = static_cast<const T*>(job.a.data), *b = static_cast<const T*>(job.b.data);
    const int64_t span = job.a.width / job.per_entry;
    parallel_each(job.entries, job.a.width + job.per_entry, [=](int64_t entry) {
      const int64_t a_row = job.a_ids.row_of(entry, job.a.count),
                    b_row = job.b_ids.row_of(entry, job.b.count);
      T* output = static_cast<T*>(job.output) + entry * job.per_entry;
      for (int64_t part = 0, first = 0; part < job.per_entry; ++part, first += span) {
        output[part] = T(a_row == kNoRow || b_row == kNoRow
                             ? 0
                             : dot(a + a_row * job.a.stride + first, b + b_row * job.b.stride + first, span));
      }
    });
  });
}

void softmax(Context& context, const Softmax& job) {
  visit_float_dtype(job.input.dtype, [&]<class T>(T) {
    const auto normalizer = sum_exponentials<T, double>(context, job);
    parallel_each(job.input.count, 8 * job.input.width, [&](int64_t entry) {
      for (int64_t column = 0; column < job.input.width; ++column)
        normalizer.template write<1>(entry, column);
    });
  });
}

void number(Context&, const Segments& segments, Indices numbers) {
  parallel_ranges(segments.elements, 1, [&](int64_t begin, int64_t end) {
    SegmentCursor cursor(segments);
    for (int64_t entry = begin; entry < end; ++entry) numbers.set(entry, cursor.segment_of(entry));
  });
}

}  // namespace

GPUOPS_EXPORT(take_rows, gather);
GPUOPS_EXPORT(dot_rows, dots);
GPUOPS_EXPORT(softmax_rows, softmax);
GPUOPS_EXPORT(number_segments, number);

}  // namespace gpuops::reduce
