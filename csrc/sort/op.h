// ragged_sort, lexsort and group_by: from tensors to the backends. op.cpp registers them.
#pragma once

#include "binding/offsets.h"
#include "sort/group_by.h"
#include "sort/key_pack.h"
#include "sort/segments.h"

namespace gpuops::sort {

constexpr int64_t kMostGroups = 1 << 30;

// Checks `index_dtype`, for results that reach `greatest`.
inline at::ScalarType index_type(const Call& call, std::optional<at::ScalarType> index_dtype,
                                 int64_t greatest) {
  const at::ScalarType type = index_dtype.value_or(at::kLong);
  call.require_type(type == at::kLong || type == at::kInt, "index_dtype must be int32 or int64, got ",
                    c10::getDtypeNames(type).first);
  call.require(type == at::kLong || greatest <= INT32_MAX, "index_dtype must be int64 to hold ", greatest,
               ", got int32");
  return type;
}

inline DType checked_flat_keys(const Call& call, const Tensor& keys) {
  const DType dtype = call.real_dtype("keys", keys);
  call.require(keys.dim() == 1, "keys must be 1-D, got shape ", keys.sizes());
  return dtype;
}

inline Keys one_row(const void* input, void* output, DType dtype, int64_t count, bool descending) {
  return {input, output, dtype, {1, count}, descending, 0, 8 * width_of(dtype)};
}

inline std::tuple<Tensor, Tensor> ragged_sort(const Tensor& keys, const Tensor& offsets, bool descending,
                                              std::optional<at::ScalarType> index_dtype) {
  Call call("ragged_sort", "keys", keys);
  const DType dtype = checked_flat_keys(call, keys);
  const Offsets checked(call, offsets);
  const int64_t count = keys.numel();
  Tensor indices = call.empty(count, index_type(call, index_dtype, count - 1));
  Tensor sorted = call.empty(count, keys.scalar_type());
  if (count > 0) {
    sort_segments(
        call,
        one_row(keys.contiguous().const_data_ptr(), sorted.mutable_data_ptr(), dtype, count, descending),
        checked.segments_of(count), {nullptr, indices.mutable_data_ptr(), int(indices.element_size())});
  }
  return {std::move(sorted), std::move(indices)};
}

// One of lexsort's stable sorts: by a key, or by neighbours that fit in a word together.
class LexicalPass {
 public:
  bool has_room_for(DType dtype) const { return bytes_ + width_of(dtype) <= KeyPack::kMostBytes; }

  void add(const Tensor& key, DType dtype, bool descending) {
    keys_.push_back({key.contiguous(), dtype, descending});
    bytes_ += width_of(dtype);
  }

  // Sorts `order`, or the positions if that is undefined, by these keys.
  Tensor refine(const Tensor& order, at::ScalarType index_type) const {
    // A call of its own, so that the next pass reuses this one's scratch.
    Call call("lexsort", "keys", keys_[0].tensor);
    const int64_t count = keys_[0].tensor.numel();
    Keys row = as_one_key(call, count);
    const int64_t width = width_of(row.dtype);
    if (order.defined()) {
      void* gathered = call.scratch<char>(count * width);
      if (index_type == at::kInt) {
        gather(call, row.rows, static_cast<const uint32_t*>(order.const_data_ptr()), width, row.input,
               gathered);
      } else {
        gather(call, row.rows, static_cast<const uint64_t*>(order.const_data_ptr()), width, row.input,
               gathered);
      }
      row.input = gathered;
    }
    row.output = call.scratch<char>(count * width);
    Tensor refined = call.empty(count, index_type);
    sort_rows(call, row,
              {order.defined() ? order.const_data_ptr() : nullptr, refined.mutable_data_ptr(),
               int(refined.element_size())});
    return refined;
  }

 private:
  struct Key {
    Tensor tensor;
    DType dtype;
    bool descending;
  };

  Keys as_one_key(Call& call, int64_t count) const {
    if (keys_.size() == 1)
      return one_row(keys_[0].tensor.const_data_ptr(), nullptr, keys_[0].dtype, count, keys_[0].descending);
    KeyPack pack;
    for (const Key& key : keys_) pack.add(key.tensor.const_data_ptr(), key.dtype, key.descending);
    void* packed = call.scratch<char>(count * pack.width());
    pack_keys(call, pack, count, packed);
    const DType dtype = pack.width() == 2   ? DType::kUInt16
                        : pack.width() == 4 ? DType::kUInt32
                                            : DType::kUInt64;
    return one_row(packed, nullptr, dtype, count, false);
  }

  std::vector<Key> keys_;
  int bytes_ = 0;
};

// The dispatcher comes here only if there is a tensor, and so a key.
inline Tensor lexsort(at::TensorList keys, c10::List<bool> descending) {
  Call call("lexsort", "keys", keys[0]);
  call.require(descending.empty() || descending.size() == keys.size(),
               "descending must have one flag for each of the ", keys.size(), " keys, or none, got ",
               descending.size());
  const int64_t count = keys[0].numel();
  std::vector<LexicalPass> passes(1);
  for (size_t i = 0; i < keys.size(); ++i) {
    const DType dtype = checked_flat_keys(call, keys[i]);
    call.require(keys[i].numel() == count, "keys must have one length, got ", count, " and ",
                 keys[i].numel());
    if (!passes.back().has_room_for(dtype)) passes.emplace_back();
    passes.back().add(keys[i], dtype, !descending.empty() && descending.get(i));
  }
  if (count == 0) return call.empty(count, at::kLong);
  // Widening once costs less than carrying 64 bits through a sort.
  const at::ScalarType type = passes.size() > 1 && count <= INT32_MAX ? at::kInt : at::kLong;
  Tensor order;
  for (const LexicalPass& pass : passes) order = pass.refine(order, type);
  return type == at::kLong ? order : call.empty(count, at::kLong).copy_(order);
}

template <bool kHasInverse>
auto group_by(const Tensor& ids, int64_t size, std::optional<at::ScalarType> index_dtype) {
  Call call("group_by", "ids", ids);
  const DType dtype = call.integer_dtype("ids", ids);
  call.require_between("size", size, 0, kMostGroups);
  const int64_t count = ids.numel();
  const at::ScalarType type = index_type(call, index_dtype, count);
  Tensor order = call.empty(count, type), counts = call.empty(size, type),
         offsets = call.empty(size + 1, type);
  Tensor inverse = kHasInverse ? call.empty(count, type) : Tensor();
  const auto indices = [](const Tensor& result) {
    return result.defined() ? Indices{result.mutable_data_ptr(), int(result.element_size())} : Indices{};
  };
  group(call, {ids.contiguous().const_data_ptr(), dtype, count, uint32_t(size), indices(order),
               indices(counts), indices(offsets), indices(inverse)});
  if constexpr (kHasInverse) {
    return std::tuple(std::move(order), std::move(counts), std::move(offsets), std::move(inverse));
  } else {
    return std::tuple(std::move(order), std::move(counts), std::move(offsets));
  }
}

}  // namespace gpuops::sort
