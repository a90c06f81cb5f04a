// Suppression on the CPU. Each box in turn is tested against the boxes that its group has kept so far, a
// vector of them at a time, until one suppresses it. Threads take whole groups.
#include <algorithm>
#include <bit>
#include <vector>

#include "host/threads.h"
#include "nms/order.h"
#include "nms/overlap.h"

namespace gpuops::nms {
namespace {

// A box takes about as long as this many simple steps, if its group is small.
constexpr int kStepsOfBox = 64;

template <class T>
class KeptBoxes {
 public:
  void clear() { count_ = 0; }

  void add(const Box<T>& box) {
    if (count_ == int64_t(batches_.size()) * kBatch) batches_.emplace_back();
    batches_[count_ / kBatch].set(count_ % kBatch, box);
    ++count_;
  }

  bool suppress(const Candidate<T>& candidate) const {
    for (int64_t first = 0; first < count_; first += kBatch) {
      const Batch& batch = batches_[first / kBatch];
      uint32_t suspects = 0;
      for (int i = 0; i < kBatch; ++i) suspects |= uint32_t(candidate.may_yield_to(batch[i])) << i;
      for (; suspects; suspects &= suspects - 1) {
        const int i = std::countr_zero(suspects);
        if (first + i < count_ && candidate.yields_to(batch[i])) return true;
      }
    }
    return false;
  }

 private:
  static constexpr int kBatch = 32;

  // With an array for each side, the compiler makes vectors of the quick test.
  struct Batch {
    T left[kBatch], top[kBatch], right[kBatch], bottom[kBatch];

    Box<T> operator[](int i) const { return {left[i], top[i], right[i], bottom[i]}; }

    void set(int i, const Box<T>& box) {
      left[i] = box.left, top[i] = box.top, right[i] = box.right, bottom[i] = box.bottom;
    }
  };

  std::vector<Batch> batches_;
  int64_t count_ = 0;
};

// Decides every group that starts at a position in [begin, end).
template <class T>
void suppress_groups(const Detections& detections, const Order& order, int64_t begin, int64_t end,
                     bool* is_kept_by_rank) {
  const auto starts_group = [&](int64_t position) {
    return position == 0 || position == detections.count ||
           (order.rank_by_position && order.group_at(position) != order.group_at(position - 1));
  };
  KeptBoxes<T> kept;
  int64_t position = begin;
  while (position < end && !starts_group(position)) ++position;
  while (position < end) {
    kept.clear();
    do {
      const int rank = order.rank_at(position);
      const Box<T> box = read_box<T>(detections.boxes, order.index_by_rank[rank]);
      is_kept_by_rank[rank] = !kept.suppress({box, detections.threshold});
      if (is_kept_by_rank[rank]) kept.add(box);
    } while (!starts_group(++position));
  }
}

void suppress_on_cpu(Context& context, const Detections& detections, const Kept& kept) {
  const Context::ScratchScope scope(context);
  const Order order = sort_boxes(context, detections);
  bool* is_kept_by_rank = context.scratch<bool>(detections.count);
  visit_precision(detections.boxes, [&]<class T>(T) {
    parallel_ranges(detections.count, order.rank_by_position ? kStepsOfBox : 1,
                    [&](int64_t begin, int64_t end) {
                      suppress_groups<T>(detections, order, begin, end, is_kept_by_rank);
                    });
  });

  int64_t count = 0;
  for (int64_t rank = 0; rank < detections.count; ++rank) {
    if (count < kept.size) kept.indices[count] = order.index_by_rank[rank];
    count += is_kept_by_rank[rank];
  }
  std::fill(kept.indices + min(count, kept.size), kept.indices + kept.size, -1);
  kept.count.set(count);
}

}  // namespace

GPUOPS_EXPORT(suppress, suppress_on_cpu);

}  // namespace gpuops::nms
