// Times a sample of the calls, with our kernels and with torch's.
//
// The program's own call runs first, just as it would with no profile. A sampled call is then repeated both
// ways, with spare `out=` tensors and without autograd, and the repeats' results are dropped. Calls are
// grouped by their dtypes and by the powers of two nearest their sizes, and each group is sampled by itself,
// so that a few large calls are not lost among many small ones.
#pragma once

#include <c10/util/hash.h>
#include <pthread.h>

#include <bit>

#include "accelerate/stand_in.h"
#include "accelerate/streams.h"
#include "core/hash.h"

namespace gpuops::accelerate {

// Adds up how long this process has run, as of its latest profiled call.
class RunningTime {
 public:
  static void restart() { mark_ = nanoseconds_now(); }

  static void advance(int64_t overhead) {
    const int64_t now = nanoseconds_now();
    add(now - mark_.exchange(now), overhead);
  }

  static void add(int64_t running, int64_t overhead) {
    for (Tally* tally : Tallies::all()) {
      tally->running_nanoseconds += running;
      tally->overhead_nanoseconds += overhead;
    }
  }

 private:
  static inline std::atomic<int64_t> mark_;
  static inline const int restarts_after_fork_ = pthread_atfork(nullptr, nullptr, restart);
};

// While this lives, the calls of this thread leave no trace: no count, no autograd graph and no warning.
class Repeating final : c10::WarningHandler {
 public:
  explicit Repeating(Repeat way) { current_repeat = way; }
  ~Repeating() override { current_repeat = Repeat::kNone; }

 private:
  void process(const c10::Warning&) override {}

  c10::WarningUtils::WarningHandlerGuard silence_{this};
  c10::impl::ExcludeDispatchKeyGuard below_autograd_{c10::autograd_dispatch_keyset_with_ADInplaceOrView};
};

class ProfiledCall {
 public:
  // Takes note of each argument, before the call. The tensors that it writes are the ones that are not const.
  void add(Tensor& out) { outs_.push_back({&out, has_memory(&out), {}}); }
  void add(const Tensor& input) { inputs_.push_back(input); }
  void add(const OptionalTensor& input) { is_given(input) ? add(*input) : void(); }
  void add(const c10::List<OptionalTensor>& indices) {
    for (size_t i = 0; i < indices.size(); ++i) add(indices.get(i));
  }
  void add(const int64_t& number) { numbers_.push_back(number); }
  void add(const c10::SymInt& number) { add(number.expect_int()); }
  void add(const std::optional<int64_t>& number) { number ? add(*number) : void(); }
  void add(const auto&) {}

  // What a repeat passes in place of an argument.
  Tensor& spare_for(Tensor& out) { return std::ranges::find(outs_, &out, &Out::tensor)->spare; }
  const auto& spare_for(const auto& argument) { return argument; }

  // Follows the call. `repeat` makes the same call with the spares.
  [[gnu::noinline]] void finish(const Turn& turn, c10::function_ref<void()> repeat) {
    if (turn.outcome == kUnrelated) return;
    const int64_t duration = nanoseconds_now() - start_;
    if (inputs_.empty()) inputs_.push_back(*outs_[0].tensor);  // The call was in place.
    const uint64_t key = group_of(turn);
    const auto label = [&] { return turn.account.label_of(turn.outcome) + description(); };

    const Entry* group = Tallies::newest().find(key, label);
    const int64_t earlier_calls = group ? group->calls.load() : 0;
    Sample sample;
    if (const int64_t weight = weight_of(earlier_calls); group && weight && !is_capturing(device())) {
      sample = take_sample(weight, turn.outcome == kServed, repeat);
      // A group's first call may have had to build or load a library.
      if (earlier_calls == 0 && sample.ours) sample.overhead += std::max<int64_t>(duration - sample.ours, 0);
    }
    for (Tally* tally : Tallies::all()) {
      if (Entry* entry = tally->find(key, label)) {
        entry->our_nanoseconds += sample.weight * sample.ours;
        entry->torch_nanoseconds += sample.weight * sample.torchs;
        entry->weight += sample.weight;
        ++entry->calls;
      }
    }
    RunningTime::advance(sample.overhead);
  }

 private:
  struct Out {
    const Tensor* tensor;
    bool had_memory;
    Tensor spare;
  };

  struct Sample {
    int64_t weight = 0, ours = 0, torchs = 0, overhead = 0;
  };

  // The number of calls that this one stands for, or 0 if it is not to be timed. A group's first three calls
  // are timed, and then ever fewer. The hash keeps the sample from falling in step with a program's loop.
  static int64_t weight_of(int64_t earlier_calls) {
    constexpr int64_t kLongestInterval = 64;
    const int64_t interval = std::clamp<int64_t>((earlier_calls + 1) / 2, 1, kLongestInterval);
    return hash(uint64_t(earlier_calls)) % interval == 0 ? interval : 0;
  }

  // Each way's better time of two leaves out what only a first call pays, such as loading a kernel.
  Sample take_sample(int64_t weight, bool is_served, c10::function_ref<void()> repeat) {
    constexpr int64_t kTooLongToRepeat = 1'000'000'000;
    const auto time = [&](Repeat way) {
      const Repeating repeating(way);
      const auto once = [&] {
        for (Out& out : outs_) out.spare = out.had_memory ? out.tensor->clone() : out.tensor->new_empty({0});
        return time_on(device(), repeat);
      };
      const int64_t first = once();
      return first > kTooLongToRepeat ? first : std::min(first, once());
    };
    drain(device());  // The wait for the program's own work is no overhead.
    const int64_t start = nanoseconds_now();
    Sample sample;
    try {
      sample = {.weight = weight,
                .ours = is_served ? time(Repeat::kAccelerated) : 0,
                .torchs = time(Repeat::kPlain)};
    } catch (const c10::Error&) {
      // The program's call has succeeded. If torch has no such kernel, or no memory for it, the call goes
      // untimed.
    }
    sample.overhead = nanoseconds_now() - start;
    return sample;
  }

  at::Device device() const { return outs_.empty() ? inputs_[0].device() : outs_[0].tensor->device(); }

  uint64_t group_of(const Turn& turn) const {
    size_t key = turn.account.index_of(turn.outcome);
    const auto mix = [&](int64_t number) {
      constexpr int64_t kExact = 8;  // Small numbers may be dimensions.
      key = c10::hash_combine(
          key, hash(uint64_t(number < kExact ? number : kExact + std::bit_width(uint64_t(number)))));
    };
    for (const Tensor& input : inputs_) {
      key = c10::hash_combine(key, int(input.scalar_type()) * 2 + input.is_contiguous());
      std::ranges::for_each(input.sizes(), mix);
    }
    std::ranges::for_each(numbers_, mix);
    for (const Out& out : outs_) mix(out.had_memory);
    return key | uint64_t(1) << 63;
  }

  // As in "float32[8, 100000], 50, -1".
  std::string description() const {
    std::ostringstream text;
    for (const Tensor& input : inputs_) {
      text << (text.tellp() ? ", " : "") << c10::getDtypeNames(input.scalar_type()).first << input.sizes();
    }
    for (const int64_t number : numbers_) text << ", " << number;
    return text.str();
  }

  const int64_t start_ = nanoseconds_now();
  c10::SmallVector<Tensor, 3> inputs_;
  c10::SmallVector<int64_t, 3> numbers_;
  c10::SmallVector<Out, 2> outs_;
};

}  // namespace gpuops::accelerate
