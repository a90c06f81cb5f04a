// Puts a stand-in before one of torch's operators.
//
// Its dispatch key is BackendSelect, the last before a device's kernel. So autograd, autocast, vmap, modes
// and subclasses have all had their turn, and one library with no CUDA in it serves both devices. Nothing is
// replaced: a call that we leave goes on, unboxed, to whichever kernel it would have reached. Changing the
// dispatcher is not safe while other threads use it, so overrides stay once loaded, and the ledger turns them
// on and off.
#pragma once

#include <ATen/MemoryOverlap.h>
#include <ATen/native/Resize.h>
#include <torch/library.h>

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

// Hands a result to an `out=` tensor, which takes its strides if it has to be resized.
inline void deliver(const Tensor& result, const Tensor& out) {
  if (!has_memory(&out) && out.storage().resizable()) {
    out.set_(result);
    return;
  }
  if (at::native::resize_output(out, result.sizes())) out.as_strided_(result.sizes(), result.strides());
  out.copy_(result);
}

// The tensors among a call's arguments. In a signature, those that it writes are the ones that are not const.
class Operands {
 public:
  void add(Tensor& out) { outs_.push_back(&out), all_.push_back(&out); }
  void add(const Tensor& input) { all_.push_back(&input); }
  void add(const OptionalTensor& input) { is_given(input) ? add(*input) : void(); }
  void add(const auto&) {}

  Outs outs() const { return outs_; }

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
    for (size_t i = 0; i < outs_.size(); ++i) deliver(results[i], *outs_[i]);
    return kServed;
  }

 private:
  c10::SmallVector<const Tensor*, 5> all_;
  c10::SmallVector<const Tensor*, 2> outs_;
};

template <class Op, Function kFunction, auto kStandIn, class Signature = typename Op::schema>
class Override;

template <class Op, Function kFunction, auto kStandIn, class Result, class... Arguments>
class Override<Op, kFunction, kStandIn, Result(Arguments...)> {
 public:
  static Result below_autograd(DispatchKeySet keys, Arguments... arguments) {
    keys = keys & kAfterOverride;
    if (!is_plain(keys)) return Op::redispatch(keys, arguments...);
    Turn own{account_for(keys)};
    Turn& turn = kFunction == Function::kSort ? SortingFor::turn_or(own) : own;
    if (turn.account.is_on()) {
      Answer answer = attempt(false, arguments...);
      turn.outcome = answer.outcome;
      if (answer.outcome == kServed) return returned(answer.results, arguments...);
    }
    return Op::redispatch(keys, arguments...);
  }

  // Autograd takes a composite function apart, so this runs in autograd's place. A stand-in, which would have
  // no gradient, gets only the calls that need none.
  template <Result (*kComposition)(Arguments...)>
  static Result composite(DispatchKeySet keys, Arguments... arguments) {
    const DispatchKeySet real = keys.remove(DispatchKey::PythonDispatcher);
    if (!is_plain(keys) && real.highestPriorityTypeId() == DispatchKey::BackendSelect) {
      return Op::redispatch(keys & kAfterOverride, arguments...);  // Another backend may have it whole.
    }
    if (!is_plain(keys)) return kComposition(arguments...);
    Turn turn{account_for(keys)};
    if constexpr (!std::is_null_pointer_v<decltype(kStandIn)>) {
      if (turn.account.is_on()) {
        Answer answer = attempt(true, arguments...);
        turn.outcome = answer.outcome;
        if (answer.outcome == kServed) return returned(answer.results, arguments...);
      }
    }
    const SortingFor sorting(turn);
    return kComposition(arguments...);
  }

 private:
  static Account& account_for(DispatchKeySet keys) {
    return account_of(kFunction, keys.has_backend(c10::BackendComponent::CUDABit));
  }

  static Answer attempt(bool is_above_autograd, Arguments... arguments) {
    Operands operands;
    (operands.add(arguments), ...);
    if (const Outcome reason = operands.screen(); reason != kServed) return reason;
    if (is_above_autograd && operands.need_gradient()) return kGradient;
    Answer answer = ask(std::tuple_cat(std::tuple(operands.outs()), unless_out<Arguments>(arguments)...));
    if (answer.outcome == kServed) answer.outcome = operands.receive(answer.results);
    return answer;
  }

  static Answer ask(const auto& arguments) {
    const c10::impl::ExcludeDispatchKeyGuard below(c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                                   c10::autocast_dispatch_keyset);
    try {
      return std::apply(kStandIn, arguments);
    } catch (const c10::ValueError&) {
      // Our operators refuse to read a count back while a CUDA graph is captured. torch has its own error.
      return kArguments;
    }
  }

  template <class Argument>
  static auto unless_out(const Argument& argument) {
    if constexpr (std::is_same_v<Argument, Tensor&>) {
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

template <class Op>
std::string name_of() {
  return std::string(Op::name) + (*Op::overload_name ? "." : "") + Op::overload_name;
}

// `Ops` are the overloads, from at::_ops, whose arguments are the same but for `out=`.
template <Function kFunction, auto kStandIn, class... Ops>
void override_kernels(torch::Library& library) {
  (library.impl(name_of<Ops>().c_str(), DispatchKey::BackendSelect,
                TORCH_FN((Override<Ops, kFunction, kStandIn>::below_autograd))),
   ...);
}

// `kComposition` is torch's own kernel. Inference mode has no autograd keys, and reaches BackendSelect.
template <Function kFunction, auto kStandIn, class Op, typename Op::ptr_schema kComposition>
void override_composite(torch::Library& library) {
  for (const DispatchKey key :
       {DispatchKey::AutogradCPU, DispatchKey::AutogradCUDA, DispatchKey::BackendSelect}) {
    library.impl(name_of<Op>().c_str(), key,
                 TORCH_FN((Override<Op, kFunction, kStandIn>::template composite<kComposition>)));
  }
}

}  // namespace gpuops::accelerate
