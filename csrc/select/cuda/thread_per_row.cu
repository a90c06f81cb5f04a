// The k-th value of each of very many tiny rows, as in a median filter that is written with `unfold`.
//
// A thread sorts a whole row by a network in its registers, with no shuffles. A key of 8 or 16 bits shares
// one word with its position, so that a comparison is only two instructions.
#include "device/warp/sort.cuh"
#include "select/cuda/methods.cuh"

namespace gpuops::select {
namespace {

constexpr int kThreads = 128;

// An item has the element's ordered key at its top, and its position in the low byte.
template <class Element, int kCapacity>
__global__ __launch_bounds__(kThreads) void kth_kernel(const __grid_constant__ Input<uint32_t> input,
                                                       const __grid_constant__ KthValue kth) {
  using Item = std::conditional_t<sizeof(Element) == 4, uint64_t, uint32_t>;
  constexpr int kShift = 8 * (sizeof(uint32_t) - sizeof(Element));
  const int64_t row = grid_thread_index(), stride = input.rows.values.stride;
  if (row >= input.rows.rows) return;
  const Element* elements = static_cast<const Element*>(input.rows.values.data) +
                            input.rows.values.offset_of(input.rows.locate(row));

  Item items[kCapacity];
#pragma unroll
  for (int i = 0; i < kCapacity; ++i) items[i] = i < input.length ? elements[i * stride] : 0;
#pragma unroll
  for (int i = 0; i < kCapacity; ++i) {
    const Item key = Item(input.order(uint32_t(items[i]) << kShift)) << 8 * (sizeof(Item) - sizeof(uint32_t));
    items[i] = i < input.length ? (key & ~Item(UINT8_MAX)) | i : ~Item(0);
  }
  thread_sort(items);

  uint32_t position = 0;
#pragma unroll
  for (int i = 0; i < kCapacity; ++i) {
    const uint32_t low_word = items[i];
    position = int(kth.rank) == i ? low_word : position;
  }
  position &= UINT8_MAX;
  static_cast<Element*>(kth.selected.values)[row] = elements[position * stride];
  kth.selected.indices.set(row, position);
}

template <class Element, int kCapacity>
void launch_smallest(Context& context, const Input<uint32_t>& input, const KthValue& kth) {
  if constexpr (kCapacity < longest_row_of_thread(sizeof(Element))) {
    if (input.length > kCapacity) return launch_smallest<Element, 2 * kCapacity>(context, input, kth);
  }
  launch<kth_kernel<Element, kCapacity>>(context, {ceil_div(input.rows.rows, kThreads), kThreads}, input,
                                         kth);
}

}  // namespace

void kth_by_threads(Context& context, const Input<uint32_t>& input, const KthValue& kth) {
  visit_width(input.width, [&]<class Element>(Element) {
    if constexpr (sizeof(Element) <= 4) launch_smallest<Element, 16>(context, input, kth);
  });
}

}  // namespace gpuops::select
