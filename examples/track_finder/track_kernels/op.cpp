// Binds the steps to the operators that kernels.py defines. Only this file knows tensors.
//
// These operators are private to the finder: they check types and layouts, and trust its indices.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "steps.h"

#ifdef GPUOPS_CUDA
#include <c10/cuda/CUDAGuard.h>
#endif

namespace tracks {
namespace {

using at::Tensor;
using at::TensorList;

// One call of an operator: it lends out the inputs' memory, makes the outputs, and runs a step for each
// element of `items`, on that tensor's device.
class Call {
 public:
  explicit Call(const Tensor& items) : device_(items.device()), count_(items.numel()) {}

  // These two convert to whichever pointer a step has in that place.
  struct Input {
    const Tensor& tensor;

    template <class T>
    operator const T*() const {
      return tensor.const_data_ptr<T>();  // Checks the dtype.
    }
  };

  struct Output {
    Call& call;
    int64_t count;

    template <class T>
    operator T*() const {
      const auto options = at::TensorOptions(call.device_).dtype<T>();
      return call.outputs_.emplace_back(at::empty({count}, options)).template mutable_data_ptr<T>();
    }
  };

  Input in(const Tensor& tensor) const {
    TORCH_CHECK_VALUE(tensor.device() == device_ && tensor.is_contiguous(),
                      "track_finder: all tensors must be contiguous and on ", device_);
    return {tensor};
  }

  Output out() { return {*this, count_}; }
  Output out(int64_t count) { return {*this, count}; }

  Detector detector(TensorList t) const { return table<Detector>(t, std::make_index_sequence<11>()); }
  TubeIndex index(TensorList t) const { return table<TubeIndex>(t, std::make_index_sequence<2>()); }
  Candidates candidates(TensorList t) const { return table<Candidates>(t, std::make_index_sequence<5>()); }

  Triplets triplets(TensorList t) const {
    return {t.at(0).numel(), in(t.at(0)), in(t.at(1)), in(t.at(2)), in(t.at(3))};
  }

  // Returns the outputs, in the order in which they were asked for.
  template <class Step>
  std::vector<Tensor> run(const Step& step) {
#ifdef GPUOPS_CUDA
    const c10::cuda::CUDAGuard guard(device_);
    tracks::run(step, count_, c10::cuda::getCurrentCUDAStream().stream());
#else
    tracks::run(step, count_, nullptr);
#endif
    return std::move(outputs_);
  }

 private:
  template <class Table, size_t... kColumn>
  Table table(TensorList columns, std::index_sequence<kColumn...>) const {
    return {in(columns.at(kColumn))...};
  }

  at::Device device_;
  int64_t count_;
  std::vector<Tensor> outputs_;
};

std::vector<Tensor> make_triplets(TensorList detector, TensorList index, const Tensor& time,
                                  const Tensor& tube) {
  Call call(time);
  return call.run(MakeTriplets{call.detector(detector), call.index(index), call.in(time), call.in(tube),
                               call.out(), call.out(), call.out(), call.out()});
}

Tensor count_partners(TensorList triplets) {
  Call call(triplets.at(0));
  return call.run(CountPartners{call.triplets(triplets), call.out()})[0];
}

std::vector<Tensor> make_circles(TensorList triplets, const Tensor& first, const Tensor& rank) {
  Call call(first);
  return call.run(MakeCircles{call.triplets(triplets), call.in(first), call.in(rank), call.out(), call.out(),
                              call.out(), call.out(), call.out()});
}

std::vector<Tensor> grade(TensorList detector, TensorList index, TensorList candidates) {
  Call call(candidates.at(0));
  const Grades grades{call.out(), call.out(), call.out()};
  return call.run(Grade{call.detector(detector), call.index(index), call.candidates(candidates), grades});
}

Tensor list_hits(TensorList detector, TensorList index, TensorList candidates, const Tensor& offsets,
                 int64_t total) {
  Call call(candidates.at(0));
  return call.run(ListHits{call.detector(detector), call.index(index), call.candidates(candidates),
                           call.in(offsets), call.out(total)})[0];
}

Tensor fit_z_slopes(TensorList detector, TensorList index, TensorList candidates) {
  Call call(candidates.at(0));
  return call.run(
      FitZSlopes{call.detector(detector), call.index(index), call.candidates(candidates), call.out()})[0];
}

void register_kernels(torch::Library& library) {
  library.impl("make_triplets", make_triplets);
  library.impl("count_partners", count_partners);
  library.impl("make_circles", make_circles);
  library.impl("grade", grade);
  library.impl("list_hits", list_hits);
  library.impl("fit_z_slopes", fit_z_slopes);
}

}  // namespace

#ifdef GPUOPS_CUDA
TORCH_LIBRARY_IMPL(track_finder, CUDA, library) { register_kernels(library); }
#else
TORCH_LIBRARY_IMPL(track_finder, CPU, library) { register_kernels(library); }
#endif

}  // namespace tracks
