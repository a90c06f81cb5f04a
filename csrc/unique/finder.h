// The order of the steps that find distinct keys, which is the same on the CPU and on a GPU.
//
// To find the distinct keys is to give each its rank. One read of the keys, the survey, chooses among three
// methods:
//
//   direct table   suits a narrow range, and has a mark for each value in it. A key's rank is the number of
//                  marks below its own.
//   hash table     suits few enough distinct keys, and sorts only those. If it fills, the sort takes over.
//   sort           takes any keys, and marks the head of each run of equal ones. Without the sorting, this is
//                  unique_consecutive.
//
//   pack slices -> survey -+-> mark the values present ----+-> count the marks -+-> allocate -> write
//                          +-> sort -> mark the heads -----+                    |
//                          +-> fill the hash table -> sort the distinct keys ---+
//
// The survey leaves its plan on the device. A call that may wait for the plan runs only the chosen method.
// Otherwise it launches the kernels of all three, and those that are not needed exit at once.
#pragma once

#include "sort/api.h"
#include "unique/steps.h"

namespace gpuops::unique {

class Finder {
 public:
  Finder(Context& context, const Slices& slices, const Request& request, Caller& caller)
      : context_(context),
        slices_(slices),
        request_(request),
        caller_(caller),
        may_wait_(!request.size || !kIsGpu),
        keys_{slices.data, slices.dtype, slices.length, slices.equal_nan},
        sorted_{keys_} {}

  void rank_runs() {
    if ((is_one_pass_ = takes_one_pass(slices_))) return;
    allocate_marks(keys_.length, /*is_cleared=*/false);
    slices_.are_elements() ? mark_heads(context_, nullptr, keys_, marks_)
                           : mark_slice_heads(context_, nullptr, slices_, nullptr, {}, marks_);
    marks_.starts = count_marks(context_, marks_, caller_.count_target());
  }

  void rank_distinct() {
    if (!slices_.are_elements()) pack();
    if (const std::optional<Limits> limits = table_limits(keys_, request_)) make_plan(*limits);
    if (known_.is_hashed) fill_and_sort_hash_table();
    if (!known_.is_direct && !known_.is_sorted) return;

    const bool is_sure_to_sort = !known_.is_direct && !needs_sort();
    if (is_sure_to_sort && !request_.wants_positions() && (is_one_pass_ = takes_one_pass(slices_)))
      return sort_all_keys();

    // The marks are counted whichever method runs, so they must be cleared unless the sort will set them all.
    allocate_marks(max(known_.range, known_.is_sorted ? keys_.length : 0),
                   known_.is_direct || known_.is_hashed);
    if (known_.is_direct) mark_present(context_, keys_, plan_, marks_);
    if (known_.is_sorted) sort_and_mark_heads();
    marks_.starts = count_marks(context_, marks_, caller_.count_target());
  }

  // Allocates and writes the results, and returns how many of their rows to keep.
  int64_t write() {
    const Results results = caller_.allocate(result_size());
    if (keys_.length == 0) {
      clear_bytes(context_, results.count, sizeof(int64_t));
    } else if (is_one_pass_) {
      if constexpr (kIsGpu) write_runs_in_one_pass(context_, sorted_.keys, results, caller_.count_target());
    } else {
      if (known_.is_direct) write_present(context_, keys_, plan_, marks_, results);
      if (known_.is_hashed) write_hashed(context_, keys_, plan_, table_, sorted_distinct_, results);
      if (known_.is_sorted) write_runs(context_, needs_sort(), sorted_, marks_, results);
    }
    if (request_.size) pad_results(context_, results, width_of(slices_.dtype), request_.fill);
    return is_one_pass_ && !request_.size ? caller_.await_count() : results.size;
  }

 private:
  Needed needs_sort() const { return plan_ && !may_wait_ ? &plan_->is_sorted : nullptr; }
  bool has_read_plan() const { return plan_ && may_wait_; }

  // One pass counts the runs only as it writes them, so its results need a row for every key.
  int64_t result_size() const {
    if (request_.size) return *request_.size;
    if (is_one_pass_ || keys_.length == 0) return keys_.length;
    return known_.is_hashed ? known_.distinct : caller_.await_count();
  }

  void allocate_marks(int64_t positions, bool is_cleared) {
    const int64_t groups = ceil_div(positions, Marks::kGroupSize), words = groups * Marks::kGroupWords;
    marks_ = {context_.scratch<uint32_t>(words), groups};
    if (is_cleared) clear_bytes(context_, marks_.words, words * sizeof(uint32_t));
  }

  void pack() {
    uint64_t* packed = context_.scratch<uint64_t>(keys_.length);
    has_ties_ = context_.scratch<int32_t>(1);
    pack_slices(context_, slices_, packed, has_ties_);
    keys_.data = packed, keys_.dtype = DType::kUInt64;
  }

  void make_plan(Limits limits) {
    const int width = width_of(keys_.dtype);
    if (width <= 2) limits = {.range = 1 << 8 * width};  // Any such keys fit a direct table.
    if (!may_wait_) limits.distinct = min(limits.distinct, tuning::most_hashed_for_size(*request_.size));
    limits.slots = tuning::slots_for(limits.distinct);

    plan_ = survey(context_, keys_, limits, has_ties_, may_wait_ ? caller_.plan_mailbox() : nullptr);
    known_ = may_wait_ ? caller_.await_plan()
                       : RankingPlan{.is_direct = limits.range > 0,
                                     .is_hashed = limits.distinct > 0,
                                     .is_sorted = width > 2 || keys_.is_nan_alone(),
                                     .slots = limits.slots,
                                     .range = limits.range};
    table_.most_slots = known_.slots;
    table_.capacity = min<int64_t>(tuning::capacity_for(limits.distinct), known_.slots);
  }

  void fill_and_sort_hash_table() {
    // The distinct keys lie after the slots, so that one memset clears both. They start with the least key,
    // whose distance is 0. The rest need clearing only if their number stays unknown, and all will be sorted.
    const int64_t width = width_of(keys_.dtype), slots = table_.most_slots, capacity = table_.capacity;
    char* memory = context_.scratch<char>((slots + capacity) * width);
    clear_bytes(context_, memory, (slots + (may_wait_ ? 1 : capacity)) * width);
    table_.slots = memory, table_.distinct = memory + slots * width;
    if (request_.wants_tallies()) {
      table_.slot_of_key = context_.scratch<uint32_t>(keys_.length);
      table_.ranks = context_.scratch<uint32_t>(slots + 1);
      if (kIsGpu) table_.slot_of_distinct = context_.scratch<uint32_t>(capacity);
    }
    fill_table(context_, keys_, plan_, table_);
    if (may_wait_) {
      post_plan(context_, plan_, caller_.plan_mailbox());
      known_ = caller_.await_plan();
    }
    if (!known_.is_hashed) return;
    const FlatKeys distances{table_.distinct, width == 8 ? DType::kUInt64 : DType::kUInt32,
                             may_wait_ ? known_.distinct : capacity};
    sorted_distinct_ =
        sorted_copy(distances, table_.slot_of_distinct, may_wait_ ? nullptr : &plan_->is_hashed);
  }

  SortedKeys sorted_copy(const FlatKeys& keys, bool has_order, Needed needed) {
    void* output = context_.scratch<char>(keys.length * width_of(keys.dtype));
    Order order;
    if (has_order) {
      order.width = keys.length <= INT32_MAX ? sizeof(int32_t) : sizeof(int64_t);
      order.data = context_.scratch<char>(keys.length * order.width);
    }
    sort::Keys row = sort::one_row(keys.data, output, keys.dtype, keys.length);
    row.needed = needed;
    // Integers need not be sorted by the bits in which they all agree.
    if (has_read_plan() && !is_float(keys.dtype) && keys.dtype != DType::kBool)
      row.end_bit = known_.varying_bits;
    sort::sort_rows(context_, row, sort::positions_into(order));
    return {{output, keys.dtype, keys.length, keys.equal_nan}, order};
  }

  // Slices that tie are told apart through their positions.
  void sort_all_keys() {
    sorted_ = sorted_copy(keys_, request_.wants_positions() || has_ties_, needs_sort());
  }

  void sort_and_mark_heads() {
    sort_all_keys();
    mark_heads(context_, needs_sort(), sorted_.keys, marks_);
    if (!has_ties_ || (has_read_plan() && !known_.must_sort)) return;
    const auto* packed = static_cast<const uint64_t*>(sorted_.keys.data);
    break_ties(context_, has_ties_, slices_, packed, sorted_.order);
    mark_slice_heads(context_, has_ties_, slices_, packed, sorted_.order, marks_);
  }

  Context& context_;
  const Slices& slices_;
  const Request& request_;
  Caller& caller_;
  const bool may_wait_;

  FlatKeys keys_;                // The elements, or the packed slices.
  int32_t* has_ties_ = nullptr;  // On the device: whether different slices may have equal packed keys.
  RankingPlan* plan_ = nullptr;  // On the device. It is null if there is no survey.
  RankingPlan known_{.is_sorted =
                         1};  // The host's copy, or if the host may not wait, all that it may become.
  bool is_one_pass_ = false;
  Marks marks_;
  HashedKeys table_;
  SortedKeys sorted_, sorted_distinct_{};
};

// The entries find_distinct and find_runs, with the one of the Finder's two functions that each calls.
template <void (Finder::*kRank)()>
int64_t rank_and_write(Context& context, const Slices& slices, const Request& request, Caller& caller) {
  const Context::ScratchScope scope(context);
  Finder finder(context, slices, request, caller);
  if (slices.length > 0) (finder.*kRank)();
  return finder.write();
}

}  // namespace gpuops::unique
