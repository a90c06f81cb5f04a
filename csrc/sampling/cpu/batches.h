// Reads a row of any float dtype and stride as batches of floats or doubles, on one thread or on several.
#pragma once

#include <algorithm>
#include <cfenv>
#include <vector>

#include "host/threads.h"
#include "sampling/cpu/tuning.h"
#include "sampling/row_task.h"

namespace gpuops::sampling {

// Under torch.set_flush_denormal, 0 would equal its neighbours, between which the search must tell. While
// this lives, its thread has the standard arithmetic.
class StandardArithmetic {
 public:
  StandardArithmetic() { std::fegetenv(&outer_), std::fesetenv(FE_DFL_ENV); }
  StandardArithmetic(const StandardArithmetic&) = delete;
  ~StandardArithmetic() { std::fesetenv(&outer_); }

 private:
  std::fenv_t outer_;
};

template <class Logit>
struct Batch {
  int64_t index, first;  // The number of the batch, and the position of its first logit.
  const Logit* logits;
  int count;
};

template <class Logit>
class Batches {
 public:
  // `parts` threads share the row.
  Batches(const StridedRows& rows, int64_t row, int parts)
      : values_(rows.values),
        offset_(values_.offset_of(rows.locate(row))),
        length_(rows.run_length),
        parts_(parts) {}

  int64_t length() const { return length_; }
  int64_t count() const { return ceil_div(length_, kBatch); }
  int parts() const { return parts_; }

  // Calls `f(elements, stride)` with the row's elements in their own type, from a position on.
  template <class F>
  void visit_elements(int64_t first, const F& f) const {
    visit_float_dtype(values_.dtype, [&]<class T>(T) {
      if constexpr (std::is_same_v<LogitOf<T>, Logit>)
        f(static_cast<const T*>(values_.data) + offset_ + first * values_.stride, values_.stride);
    });
  }

  // The batch lies in the row itself if it needs no conversion, and otherwise in `buffer`.
  GPUOPS_COLD Batch<Logit> read(int64_t index, Logit* __restrict buffer) const {
    Batch<Logit> batch{index, index * kBatch, buffer, int(min(length_ - index * kBatch, kBatch))};
    visit_elements(batch.first, [&, count = batch.count]<class T>(const T* elements, int64_t stride) {
      if (stride != 1) {
        for (int i = 0; i < count; ++i) buffer[i] = elements[i * stride];
      } else if constexpr (std::is_same_v<T, Logit>) {
        batch.logits = elements;
      } else {
        with_best_isa([=] { std::copy_n(elements, count, buffer); });
      }
    });
    return batch;
  }

  // Calls `visit(part, batch)` on every batch. Each part calls its own copy of `visit`, so that the compiler
  // knows that no store changes what that has captured.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const auto read_batches = [&](int part, int64_t begin, int64_t end) {
      with_best_isa([&] {
        alignas(kCacheLineBytes) Logit buffer[kBatch];
        const Visit own = visit;
        for (int64_t index = begin; index < end; ++index) own(part, read(index, buffer));
      });
    };
    if (parts_ == 1) return read_batches(0, 0, count());
    parallel_for(parts_, 1, [&](int64_t part, int64_t end) {
      const StandardArithmetic arithmetic;
      for (; part < end; ++part)
        read_batches(part, part_start(count(), parts_, part), part_start(count(), parts_, part + 1));
    });
  }

  // Returns the sum of `total_of(batch)` over all batches.
  template <class TotalOf>
  auto sum(const TotalOf& total_of) const {
    struct alignas(kCacheLineBytes) OfPart {  // Threads do not share cache lines.
      decltype(total_of(Batch<Logit>{})) total{};
    } first;
    std::vector<OfPart> others(parts_ - 1);
    for_each([&, total_of](int part, Batch<Logit> batch) {
      auto& total = (part == 0 ? first : others[part - 1]).total;
      total = total + total_of(batch);
    });
    for (const OfPart& other : others) first.total = first.total + other.total;
    return first.total;
  }

 private:
  const Operand& values_;
  int64_t offset_, length_;
  int parts_;
};

}  // namespace gpuops::sampling
