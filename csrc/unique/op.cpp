// unique and unique_consecutive: the order of the steps, which unique.h describes.
#include <ATen/ops/from_blob.h>

#include <utility>

#include "binding/counted_result.h"
#include "binding/operators.h"
#include "core/method.h"
#include "unique/unique.h"

namespace gpuops::unique {
namespace {

using Size = std::optional<int64_t>;
using Tensors = std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor>;

struct Wanted {
  bool inverse, counts, index;
};

// Finds the distinct keys, or the runs, and then writes the results, whose size may have waited for that.
class Finder {
 public:
  Finder(Call& call, const Tensor& input, const Slices& slices, Wanted wanted, Size size, ResultCount& count)
      : call_(call),
        slices_(slices),
        wanted_(wanted),
        size_(size),
        count_(count),
        keys_(input),
        may_wait_(!size || input.is_cpu()) {}

  void find_runs() {
    if (takes_one_pass()) return;
    marks_ = marks_for(slices_.length, false);
    are_elements() ? mark_heads(call_, nullptr, keys(), marks_)
                   : mark_slice_heads(call_, nullptr, slices_, nullptr, {}, marks_);
    marks_.starts = count_marks(call_, marks_, count_.target());
  }

  void find_distinct() {
    if (!are_elements()) pack();
    const int64_t least_surveyed =
        keys_.is_cpu() ? tuning::kLeastSurveyedOnCpu : tuning::least_surveyed_on_gpu(keys_.element_size());
    if (!prefers("unique.sort", slices_.length < least_surveyed)) choose_method();
    if (known_.is_hashed) hash_keys();
    if (!known_.is_direct && !known_.is_sorted) return;
    if (!known_.is_direct && !needs_order() && !needs_sort() && takes_one_pass()) return sort();

    marks_ = marks_for(max(known_.range, known_.is_sorted ? slices_.length : 0),
                       known_.is_direct || known_.is_hashed);
    if (known_.is_direct) mark_present(call_, keys(), plan_, marks_);
    if (known_.is_sorted) sort_and_mark();
    marks_.starts = count_marks(call_, marks_, count_.target());
  }

  // Enough for the results. Where they are counted only as they are written, it may be more.
  int64_t rows() const {
    return size_              ? *size_
           : is_one_pass_     ? slices_.length
           : known_.is_hashed ? known_.distinct
                              : count_.rows();
  }

  // Returns the number of rows to keep.
  int64_t write(const Results& results) {
#ifdef GPUOPS_CUDA
    if (is_one_pass_)
      return write_runs_in_one_pass(call_, sorted_keys(), results, count_.target()), count_.rows();
#endif
    if (known_.is_direct) write_present(call_, keys(), plan_, marks_, results);
    if (known_.is_hashed) {
      write_hashed(call_, keys(), plan_, table_, sorted_found_.const_data_ptr(), order_in(order_of_found_),
                   sorted_found_.numel(), results);
    }
    if (known_.is_sorted) write_runs(call_, needs_sort(), sorted_keys(), order(), marks_, results);
    keys_ = sorted_ = order_ = Tensor();  // Gathered slices may take their memory.
    return results.size;
  }

 private:
  bool are_elements() const { return slices_.columns() == 1; }
  bool has_tallies() const { return wanted_.inverse || wanted_.counts || wanted_.index; }
  bool needs_order() const { return wanted_.inverse || wanted_.index; }
  Needed needs_sort() const { return plan_ && !may_wait_ ? &plan_->is_sorted : nullptr; }

  bool takes_one_pass() {
    is_one_pass_ = !keys_.is_cpu() && are_elements() && slices_.length <= INT32_MAX &&
                   prefers("unique.runs.in_one_pass", true);
    if (!is_one_pass_) settle_for("unique.runs.by_marks");
    return is_one_pass_;
  }

  Keys keys_in(const Tensor& tensor) const {
    return {tensor.const_data_ptr(), has_ties_ ? DType::kUInt64 : slices_.dtype, slices_.length,
            slices_.equal_nan};
  }

  Keys keys() const { return keys_in(keys_); }
  Keys sorted_keys() const { return keys_in(sorted_.defined() ? sorted_ : keys_); }

  static Order order_in(const Tensor& order) {
    return order.defined() ? Order{order.mutable_data_ptr(), order.scalar_type() == at::kLong} : Order{};
  }

  Order order() const { return order_in(order_); }

  Marks marks_for(int64_t positions, bool is_cleared) {
    const int64_t groups = ceil_div(positions, Marks::kGroupSize), bytes = groups * Marks::kGroupSize / 8;
    char* words = call_.scratch<char>(bytes);
    if (is_cleared) clear_bytes(call_, words, bytes);
    return {reinterpret_cast<uint32_t*>(words), groups};
  }

  Tensor view_of(const void* data, at::IntArrayRef shape, at::ScalarType type) const {
    return at::from_blob(const_cast<void*>(data), shape, nullptr, keys_.options().dtype(type),
                         keys_.device());
  }

  void pack() {
    keys_ = call_.empty(slices_.length, at::kUInt64);
    has_ties_ = call_.scratch<int32_t>(1);
    pack_slices(call_, slices_, keys_.mutable_data_ptr<uint64_t>(), has_ties_);
  }

  void choose_method() {
    const int64_t length = slices_.length, width = keys_.element_size();
    const bool is_tallied = wanted_.counts || wanted_.index;
    Limits limits{tuning::widest_range(length),
                  tuning::most_hashed(length, is_tallied || keys_.is_cpu(), needs_order() || keys_.is_cpu())};
    if (width == 8 && needs_order() && !keys_.is_cpu())
      limits.distinct_if_narrow =
          std::exchange(limits.distinct, tuning::most_hashed_if_wide(length, is_tallied));
    if (width > 2 && prefers("unique.hash_table", false)) {
      limits = {0, clamp(2 * length, tuning::kLeastHashedForSize, 1 << 28)};
    } else {
      settle_for("unique.any_table");
    }
    if (is_tallied && !keys_.is_cpu()) limits.distinct_in_range = tuning::most_tallied(length, needs_order());
    if (width <= 2) limits = {1 << 8 * width, 0};
    if (!may_wait_)
      limits.distinct = min(limits.distinct, tuning::room_for(max(*size_, tuning::kLeastHashedForSize)));
    limits.slots = tuning::slots_for(limits.distinct);

    std::optional<Inbox<Plan>> inbox;
    plan_ = survey(call_, keys(), limits, has_ties_, may_wait_ ? inbox.emplace(call_).mailbox() : nullptr);
    known_ = may_wait_ ? inbox->await()
                       : Plan{.is_direct = limits.range > 0,
                              .is_hashed = limits.distinct > 0,
                              .is_sorted = width > 2 || (is_float(slices_.dtype) && !slices_.equal_nan),
                              .slots = limits.slots,
                              .range = limits.range};
    capacity_ = min<int64_t>(tuning::room_for(limits.distinct), known_.slots);
  }

  void hash_keys() {
    const int64_t width = keys_.element_size();
    // `found` starts with the least key, which is 0. The rest needs clearing only if all of it will be
    // sorted.
    char* slots = call_.scratch<char>((known_.slots + capacity_) * width);
    clear_bytes(call_, slots, (known_.slots + (may_wait_ ? 1 : capacity_)) * width);
    table_ = {slots,
              slots + known_.slots * width,
              known_.slots,
              uint32_t(capacity_),
              has_tallies() ? call_.scratch<uint32_t>(slices_.length) : nullptr,
              has_tallies() ? call_.scratch<uint32_t>(known_.slots + 1) : nullptr,
              has_tallies() && !keys_.is_cpu() ? call_.scratch<uint32_t>(capacity_) : nullptr};
    fill_table(call_, keys(), plan_, table_);
    if (may_wait_) {
      Inbox<Plan> inbox(call_);
      post_plan(call_, plan_, inbox.mailbox());
      known_ = inbox.await();
    }
    if (!known_.is_hashed) return;
    const Tensor found = view_of(table_.found, may_wait_ ? known_.distinct : capacity_,
                                 width == 8 ? at::kUInt64 : at::kUInt32);
    if (!may_wait_) {
      std::tie(sorted_found_, order_of_found_) = sort_if(found, &plan_->is_hashed, at::kInt);
    } else if (table_.slot_of_found) {
      std::tie(sorted_found_, order_of_found_) =
          operators::radix_sort(found, 0, false, 0, known_.varying_bits, at::kInt);
    } else {
      sorted_found_ = operators::radix_sort_keys(found, 0, false, 0, known_.varying_bits);
    }
  }

  // Integers need not be sorted by the bits in which all agree.
  Size end_bit() const {
    return plan_ && may_wait_ && at::isIntegralType(keys_.scalar_type(), false) ? Size(known_.varying_bits)
                                                                                : Size();
  }

  std::tuple<Tensor, Tensor> sort_if(const Tensor& keys, Needed needed, at::ScalarType index_type) const {
    return needed ? operators::sort_if(keys, view_of(needed, {}, at::kInt), index_type)
                  : operators::radix_sort(keys, 0, false, 0, end_bit(), index_type);
  }

  void sort() {
    const Tensor flat = keys_.view(-1);
    if (needs_order() || needs_sort()) {
      std::tie(sorted_, order_) =
          sort_if(flat, needs_sort(), flat.numel() <= INT32_MAX ? at::kInt : at::kLong);
    } else {
      sorted_ = operators::radix_sort_keys(flat, 0, false, 0, end_bit());
    }
  }

  void sort_and_mark() {
    sort();
    mark_heads(call_, needs_sort(), sorted_keys(), marks_);
    if (!has_ties_ || (plan_ && may_wait_ && !known_.must_sort)) return;
    break_ties(call_, has_ties_, slices_, sorted_.const_data_ptr<uint64_t>(), order());
    mark_slice_heads(call_, has_ties_, slices_, sorted_.const_data_ptr<uint64_t>(), order(), marks_);
  }

  Call& call_;
  const Slices& slices_;
  const Wanted wanted_;
  const Size size_;
  ResultCount& count_;
  Tensor keys_;  // The elements, or the packed slices.
  const bool may_wait_;

  bool is_one_pass_ = false;
  int32_t* has_ties_ = nullptr;
  Plan* plan_ = nullptr;
  Plan known_{.is_sorted = 1};  // The plan, or if that is out of reach, all that it may come to.
  Marks marks_;
  HashTable table_{};
  int64_t capacity_ = 0;
  Tensor sorted_found_, order_of_found_, sorted_, order_;
};

// The slices along dimension `along` of `shape`.
Slices slices_of(const Tensor& elements, DType dtype, const Shape& shape, int64_t along, bool equal_nan) {
  return {elements.const_data_ptr(),
          dtype,
          c10::multiply_integers(shape.begin(), shape.begin() + along),
          shape[along],
          c10::multiply_integers(shape.begin() + along + 1, shape.end()),
          equal_nan};
}

// All other dimensions have size 1. The memory of a few rows more is not worth a copy.
void keep_first(int64_t rows, Tensor& result, int64_t dim = 0) {
  const int64_t room = result.size(dim);
  Shape shape(result.sizes());
  shape[dim] = rows;
  result.unsafeGetTensorImpl()->set_sizes_contiguous(shape);
  if (room >= tuning::kLeastShrunkRows && rows <= room / tuning::kLeastShrinkage) result = result.clone();
}

template <bool kIsConsecutive>
Tensors find(const Tensor& input, Size dim, bool return_inverse, bool return_counts, bool return_index,
             bool equal_nan, Size size, const at::Scalar& fill) {
  Call call(kIsConsecutive ? "unique_consecutive" : "unique", "input", input);
  const DType dtype = call.real_dtype("input", input);
  const int64_t along = dim ? call.wrap_dim(*dim, input.dim()) : 0;
  const FillPattern padding = fill_pattern(call, fill, input.scalar_type());
  ResultCount count(call, size);
  count.require_may_wait();

  Shape shape = dim && input.dim() > 0 ? Shape(input.sizes()) : Shape{input.numel()};
  const int64_t length = shape[along];
  const Tensor elements = input.contiguous();
  const Slices slices = slices_of(elements, dtype, shape, along, equal_nan);
  const bool is_gathered = slices.columns() != 1;  // Slices are copied from their first occurrences.
  const Wanted wanted{return_inverse, return_counts, return_index || is_gathered};

  Finder finder(call, elements, slices, wanted, size, count);
  if (length == 0) {
    count.tensor.zero_();
  } else {
    kIsConsecutive ? finder.find_runs() : finder.find_distinct();
  }

  const int64_t rows = shape[along] = length ? finder.rows() : size.value_or(0);
  Tensor values = is_gathered ? Tensor() : call.empty(shape, input.scalar_type());
  Tensor inverse = call.empty(!wanted.inverse ? Shape{0}
                              : dim           ? Shape{length}
                                              : Shape(input.sizes()),
                              at::kLong);
  Tensor counts = call.empty(wanted.counts ? rows : 0, at::kLong);
  Tensor index = call.empty(wanted.index ? rows : 0, at::kLong);
  const auto data = [](const Tensor& tensor) {
    return tensor.numel() ? tensor.mutable_data_ptr<int64_t>() : nullptr;
  };
  const Results results{is_gathered ? nullptr : values.mutable_data_ptr(),
                        data(inverse),
                        data(counts),
                        data(index),
                        rows,
                        count.data()};
  if (const int64_t kept = length ? finder.write(results) : rows; kept < rows) {
    keep_first(kept, values, along);
    if (wanted.counts) keep_first(kept, counts);
    if (wanted.index) keep_first(kept, index);
  }
  if (size) pad_results(call, results, width_of(dtype), padding);
  if (is_gathered) values = call.empty(shape, input.scalar_type());
  if (is_gathered && values.numel() > 0)
    gather_slices(call, slices, results.index, {values.mutable_data_ptr(), rows, padding});
  if (wanted.index && !return_index) index = call.empty(0, at::kLong);
  return {std::move(values), std::move(inverse), std::move(counts), std::move(index), count.tensor};
}

static_assert(std::is_same_v<decltype(find<false>), decltype(operators::unique)>);
static_assert(std::is_same_v<decltype(find<true>), decltype(operators::unique_consecutive)>);

}  // namespace

GPUOPS_KERNELS(library) {
  library.impl("unique", TORCH_FN(find<false>));
  library.impl("unique_consecutive", TORCH_FN(find<true>));
}

}  // namespace gpuops::unique
