// The overrides that run in autograd's place, for the operators that torch makes out of sort.
//
// A kernel at an autograd key hides whatever other libraries register for the operator. So each of these is
// registered only while it is needed, and only while the operator has no other library's kernel. Other
// threads may go on calling meanwhile: the key is never a fallthrough, and only changes from one kernel with
// no state to another.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <list>
#include <mutex>

#include "accelerate/ledger.h"

namespace gpuops::accelerate {

// Whether a composite operator has been given a kernel of its own, which outranks the composition.
inline bool has_backend_kernel(const c10::OperatorHandle& op, bool is_cuda) {
  using enum c10::DispatchKey;
  return op.hasKernelForDispatchKey(is_cuda ? CUDA : CPU) ||
         op.hasKernelForDispatchKey(CompositeExplicitAutograd) ||
         op.hasKernelForDispatchKey(CompositeExplicitAutogradNonFunctional);
}

class AutogradOverrides {
 public:
  static void add(Function function, const c10::OperatorHandle& op, torch::CppFunction (*make_kernel)()) {
    for (const bool is_cuda : {false, true}) all().push_back({function, is_cuda, op, make_kernel});
  }

  // While sort is on, an override is needed even if its own function is off: it keeps the sort inside off.
  static void update() {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    for (auto& [function, is_cuda, op, make_kernel, registration] : all()) {
      const auto key = is_cuda ? c10::DispatchKey::AutogradCUDA : c10::DispatchKey::AutogradCPU;
      const bool is_needed =
          account_of(function, is_cuda).is_wanted || account_of(Function::kSort, is_cuda).is_wanted;
      if (!is_needed || has_backend_kernel(op, is_cuda)) {
        registration.reset();
      } else if (!op.hasKernelForDispatchKey(key)) {
        registration.emplace(torch::Library::IMPL, "aten", key, __FILE__, __LINE__)
            .impl(c10::toString(op.operator_name()).c_str(), make_kernel());
      }
    }
  }

 private:
  struct Override {
    Function function;
    bool is_cuda;
    c10::OperatorHandle op;
    torch::CppFunction (*make_kernel)();
    std::optional<torch::Library> registration;
  };

  // The list is never destroyed, since threads may still be calling when the process exits.
  static std::list<Override>& all() {
    static auto* overrides = new std::list<Override>;
    return *overrides;
  }
};

}  // namespace gpuops::accelerate
