// Puts a stand-in before one of torch's operators.
//
// Its dispatch key is BackendSelect, the last before a device's kernel. So autograd, autocast, vmap, modes
// and subclasses have all had their turn, and one library with no CUDA in it serves both devices. Nothing is
// replaced: a call that we leave goes on, unboxed, to whichever kernel it would have reached. Adding or
// removing a key of an operator is not safe while other threads call it, so these overrides stay once loaded,
// and the ledger turns them on and off.
#pragma once

#include <ATen/MemoryOverlap.h>
#include <torch/library.h>

#include "accelerate/autograd_overrides.h"
#include "accelerate/forks.h"
#include "accelerate/out_tensors.h"
#include "accelerate/profile.h"
#include "accelerate/stand_in.h"

namespace gpuops::accelerate {

using c10::DispatchKey;
using c10::DispatchKeySet;

constexpr DispatchKeySet kAfterOverride(DispatchKeySet::FULL_AFTER, DispatchKey::BackendSelect);

// Keys that do not change what a kernel sees.
constexpr DispatchKeySet kBookkeeping = c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                        c10::autocast_dispatch_keyset |
                                        DispatchKeySet(DispatchKey::BackendSelect);

// Not sparse, nested, named, conjugated, fake or a subclass, and on the CPU or on CUDA.
inline bool is_plain(DispatchKeySet keys) {
  const DispatchKey key = (keys - kBookkeeping).highestPriorityTypeId();
  return key == DispatchKey::CPU || key == DispatchKey::CUDA;
}

// The tensors among a call's arguments. In a signature, those that it writes are the ones that are not const.
class Operands {
 public:
  void add(Tensor& out) { outs_.push_back(&out), all_.push_back(&out); }
  void add(const Tensor& input) { all_.push_back(&input); }
  void add(const OptionalTensor& input) { is_given(input) ? add(*input) : void(); }
  void add(const auto&) {}

  Outs outs() const { return outs_; }
  at::Device device() const { return all_[0]->device(); }

  bool need_gradient() const {
    return std::any_of(all_.begin(), all_.end(), [](const Tensor* tensor) {
      return (tensor->requires_grad() && c10::GradMode::is_enabled()) || tensor->_fw_grad(0).defined();
    });
  }

  Outcome screen() const {
    for (const Tensor* tensor : all_) {
      if (!is_plain(tensor->key_set()) || tensor->device() != all_[0]->device()) return kLayout;
    }
    for (const Tensor* out : outs_) {
      const auto is_alias = [&](const Tensor* tensor) { return tensor->is_alias_of(*out); };
      if (std::count_if(all_.begin(), all_.end(), is_alias) > 1) return kOut;
      if (at::has_internal_overlap(*out) == at::MemOverlap::Yes) return kOut;
    }
    return kServed;
  }

  Outcome receive(const Tensors& results) const {
    for (size_t i = 0; i < outs_.size(); ++i) {
      if (outs_[i]->scalar_type() != results[i].scalar_type()) return kOut;
    }
    for (size_t i = 0; i < outs_.size(); ++i) {
      if (!results[i].is_same(*outs_[i])) deliver(results[i], *outs_[i]);
    }
    return kServed;
  }

 private:
  c10::SmallVector<const Tensor*, 5> all_;
  c10::SmallVector<const Tensor*, 2> outs_;
};

inline bool has_mask(const c10::List<OptionalTensor>& indices) {
  return std::any_of(indices.begin(), indices.end(), [](const OptionalTensor& index) {
    return is_given(index) && index->scalar_type() == at::kBool;
  });
}

// The function that a call belongs to, if any. Most operators have just one, which is `kFunction`.
template <Function kFunction>
std::optional<Function> function_of(const auto&... arguments) {
  using enum Function;
  Function function = kFunction;
  if constexpr (kFunction == kIndexByMask) {
    if (!has_mask(std::get<1>(std::tie(arguments...)))) function = kIndexByIds;
  } else if constexpr (kFunction == kIndexPut) {
    if (!std::get<3>(std::tie(arguments...))) return {};  // It is `accumulate`.
  }
  // torch makes these out of their own `out=` or in-place forms, which must not count as further calls.
  constexpr bool kCallsItself = kFunction == kCummax || kFunction == kCummin || kFunction == kMaskedScatter;
  if ((moves_rows(function) || kCallsItself) && InsideCall::is_inside()) return {};
  return function;
}

// Whether the length of a call's result depends on the data, so that the host must wait for it.
template <Function kFunction>
bool reads_count(const auto&... arguments) {
  using enum Function;
  if constexpr (kFunction == kIndexByMask) {
    return has_mask(std::get<1>(std::tie(arguments...)));
  } else if constexpr (kFunction == kRepeatInterleave) {
    return !std::get<1>(std::tie(arguments...)).has_value();  // It is `output_size`.
  } else {
    return kFunction == kNonzero || kFunction == kMaskedSelect || kFunction == kUnique ||
           kFunction == kUniqueConsecutive;
  }
}

template <class Op>
c10::OperatorHandle handle_of() {
  static const auto handle = c10::Dispatcher::singleton().findSchemaOrThrow(Op::name, Op::overload_name);
  return handle;
}

// A composite operator is one that torch makes out of others, as it makes argsort out of sort. Its stand-in
// may be null, and it is then served by the sort inside it.
template <class Op, Function kFunction, auto kStandIn, bool kIsComposite,
          class Signature = typename Op::schema>
class Override;

template <class Op, Function kFunction, auto kStandIn, bool kIsComposite, class Result, class... Arguments>
class Override<Op, kFunction, kStandIn, kIsComposite, Result(Arguments...)> {
 public:
  // A composite operator gets here only in inference mode, which has no autograd keys.
  static Result below_autograd(DispatchKeySet keys, Arguments... arguments) {
    keys = keys & kAfterOverride;
    if (!is_plain(keys) || (kIsComposite && has_backend_kernel(handle_of<Op>(), is_cuda(keys)))) {
      return Op::redispatch(keys, arguments...);
    }
    if (Turn* outer = kFunction == Function::kSort ? SortingFor::current() : nullptr) {
      return serve(*outer, keys, arguments...);
    }
    return take_turn(keys, arguments...);
  }

  // Autograd takes a composite operator apart, so this runs in autograd's place. The dispatcher's entry for
  // the bare device is the composition, whether that is torch's own or another library's.
  static Result instead_of_autograd(DispatchKeySet keys, Arguments... arguments) {
    if (has_backend_kernel(handle_of<Op>(), is_cuda(keys))) {
      AutogradOverrides::update();  // Another library has just registered it, so this override steps down.
      return Op::redispatch(keys, arguments...);
    }
    const DispatchKeySet device(is_cuda(keys) ? DispatchKey::CUDA : DispatchKey::CPU);
    return is_plain(keys) ? take_turn(device, arguments...) : Op::redispatch(device, arguments...);
  }

 private:
  static constexpr bool kIsInPlace =
      std::is_same_v<std::tuple_element_t<0, std::tuple<Arguments...>>, Tensor&>;

  static bool is_cuda(DispatchKeySet keys) { return keys.has_backend(c10::BackendComponent::CUDABit); }

  static Result take_turn(DispatchKeySet keys, Arguments... arguments) {
    const std::optional<Function> function = function_of<kFunction>(arguments...);
    if (!function) return Op::redispatch(keys, arguments...);
    Turn turn{account_of(*function, is_cuda(keys))};
    if (is_profiling && turn.account.is_on() && current_repeat == Repeat::kNone) [[unlikely]] {
      return serve_and_profile(turn, keys, arguments...);
    }
    return serve(turn, keys, arguments...);
  }

  [[gnu::noinline]] static Result serve(Turn& turn, DispatchKeySet keys, Arguments... arguments) {
    const InsideCall inside;
    if constexpr (!std::is_null_pointer_v<decltype(kStandIn)>) {
      if (turn.account.is_on()) {
        Answer answer = attempt(arguments...);
        turn.outcome = answer.outcome;
        if (answer.outcome == kServed) return returned(answer.results, arguments...);
      }
    }
    if constexpr (kIsComposite) {
      const SortingFor sorting(turn);
      return Op::redispatch(keys, arguments...);
    } else {
      return Op::redispatch(keys, arguments...);
    }
  }

  [[gnu::cold]] static Result serve_and_profile(Turn& turn, DispatchKeySet keys, Arguments... arguments) {
    ProfiledCall call;
    (call.add(arguments), ...);
    Result result = serve(turn, keys, arguments...);
    call.finish(turn, [&] {
      Turn repeat{turn.account};
      serve(repeat, keys, call.spare_for(arguments)...);
    });
    return result;
  }

  static Answer attempt(Arguments... arguments) {
    Operands operands;
    (operands.add(arguments), ...);
    if (const Outcome reason = operands.screen(); reason != kServed) return reason;
    if (kIsComposite && operands.need_gradient()) return kGradient;  // A stand-in has no gradient.
    // No wait is possible during a capture, and the program should get torch's error for that.
    if (reads_count<kFunction>(arguments...) && is_capturing(operands.device())) return kCapture;
    Answer answer = ask(std::tuple_cat(std::tuple(operands.outs()), unless_out<Arguments>(arguments)...));
    if (answer.outcome == kServed) answer.outcome = operands.receive(answer.results);
    return answer;
  }

  static Answer ask(const auto& arguments) {
    const c10::impl::ExcludeDispatchKeyGuard below(c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                                   c10::autocast_dispatch_keyset);
    return with_live_threads([&] { return std::apply(kStandIn, arguments); });
  }

  template <class Argument>
  static auto unless_out(const Argument& argument) {
    if constexpr (std::is_same_v<Argument, Tensor&> && !kIsInPlace) {
      return std::tuple();
    } else {
      return std::tie(std::as_const(argument));
    }
  }

  template <class Argument>
  static auto if_out(Argument& argument) {
    if constexpr (std::is_same_v<Argument, Tensor&>) {
      return std::tie(argument);
    } else {
      return std::tuple();
    }
  }

  static Result returned(Tensors& results, Arguments... arguments) {
    if constexpr (std::is_same_v<Result, Tensor>) {
      return std::move(results[0]);
    } else if constexpr (std::is_same_v<Result, std::tuple<Tensor, Tensor>>) {
      return {std::move(results[0]), std::move(results[1])};
    } else if constexpr (std::is_same_v<Result, std::tuple<Tensor, Tensor, Tensor>>) {
      return {std::move(results[0]), std::move(results[1]), std::move(results[2])};
    } else if constexpr (std::is_same_v<Result, Tensor&>) {
      return std::get<0>(std::tuple_cat(if_out<Arguments>(arguments)...));
    } else {
      return std::tuple_cat(if_out<Arguments>(arguments)...);
    }
  }
};

template <auto kKernel>
torch::CppFunction as_kernel() {
  return torch::CppFunction(
      c10::CompileTimeFunctionPointer<std::remove_pointer_t<decltype(kKernel)>, kKernel>());
}

// A kernel that another library has at this key stays, and the operator is then not served.
inline void add_below_autograd(torch::Library& library, const c10::OperatorHandle& op,
                               torch::CppFunction kernel) {
  if (op.hasKernelForDispatchKey(DispatchKey::BackendSelect)) return;
  library.impl(c10::toString(op.operator_name()).c_str(), DispatchKey::BackendSelect, std::move(kernel));
}

// `Ops` are the overloads, from at::_ops, whose arguments are the same but for `out=`.
template <Function kFunction, auto kStandIn, class... Ops>
void override_kernels(torch::Library& library) {
  (add_below_autograd(library, handle_of<Ops>(),
                      as_kernel<Override<Ops, kFunction, kStandIn, false>::below_autograd>()),
   ...);
}

template <Function kFunction, auto kStandIn, class... Ops>
void override_composites(torch::Library& library) {
  (add_below_autograd(library, handle_of<Ops>(),
                      as_kernel<Override<Ops, kFunction, kStandIn, true>::below_autograd>()),
   ...);
  (AutogradOverrides::add(kFunction, handle_of<Ops>(),
                          as_kernel<Override<Ops, kFunction, kStandIn, true>::instead_of_autograd>),
   ...);
}

}  // namespace gpuops::accelerate
