// Comparison networks, written as pure functions on short sorted lists. The compiler does the pruning: it
// drops each minimum or maximum that no output depends on, and computes once what two windows both ask for.
//
// The medians of a patch of neighbouring windows follow Adams, "Fast median filters using separable sorting
// networks" (2021), and Sugy, "A fast parallel median filtering algorithm using hierarchical tiling" (2025).
#pragma once

#include <utility>

#include "rank/api.h"

namespace gpuops::rank {

// V is an ordered key. It may also be several side by side, if it overloads these two functions.
template <class V>
GPUOPS_HD V lesser(V a, V b) {
  return min(a, b);
}

template <class V>
GPUOPS_HD V greater(V a, V b) {
  return max(a, b);
}

template <class V, int N>
struct Sorted {
  V at[N ? N : 1];
};

namespace detail {

template <int kFirst, int kStride, class V, int N, int... kIndex>
GPUOPS_HD auto picked(const Sorted<V, N>& list, std::integer_sequence<int, kIndex...>) {
  return Sorted<V, sizeof...(kIndex)>{{list.at[kFirst + kStride * kIndex]...}};
}

// Returns element I of a merge, from the merges of the lists' even and odd elements.
template <int I, class V, int M, int N>
GPUOPS_HD V interleaved(const Sorted<V, M>& even, const Sorted<V, N>& odd) {
  constexpr int kPair = (I + 1) / 2;
  if constexpr (I == 0) {
    return even.at[0];
  } else if constexpr (kPair > N) {
    return even.at[kPair];
  } else if constexpr (kPair >= M) {
    return odd.at[kPair - 1];
  } else if constexpr (I % 2) {
    return lesser(even.at[kPair], odd.at[kPair - 1]);
  } else {
    return greater(even.at[kPair], odd.at[kPair - 1]);
  }
}

template <class V, int M, int N, int... kIndex>
GPUOPS_HD auto interleaved(const Sorted<V, M>& even, const Sorted<V, N>& odd,
                           std::integer_sequence<int, kIndex...>) {
  return Sorted<V, M + N>{{interleaved<kIndex>(even, odd)...}};
}

}  // namespace detail

template <int kFirst, int kEnd, int kStride = 1, class V, int N>
GPUOPS_HD auto slice(const Sorted<V, N>& list) {
  constexpr int kCount = ceil_div(kEnd - kFirst, kStride);
  return detail::picked<kFirst, kStride>(list, std::make_integer_sequence<int, kCount>{});
}

// Batcher's odd-even merge.
template <class V, int M, int N>
GPUOPS_HD Sorted<V, M + N> merge(const Sorted<V, M>& a, const Sorted<V, N>& b) {
  if constexpr (M == 0) {
    return b;
  } else if constexpr (N == 0) {
    return a;
  } else if constexpr (M == 1 && N == 1) {
    return {{lesser(a.at[0], b.at[0]), greater(a.at[0], b.at[0])}};
  } else {
    return detail::interleaved(merge(slice<0, M, 2>(a), slice<0, N, 2>(b)),
                               merge(slice<1, M, 2>(a), slice<1, N, 2>(b)),
                               std::make_integer_sequence<int, M + N>{});
  }
}

struct Rectangle {
  int x, y, width, height;
};

// Returns where to split a range. Splits lead to pairs that start at odd positions, which overlapping ranges
// share.
GPUOPS_HD constexpr int first_piece(int start, int length) {
  if (length % 2) return start % 2 ? length - 1 : 1;
  return length == 2 ? 1 : (length + 2) / 4 * 2;
}

// Columns are sorted first, since every window of a patch has the same ones.
template <Rectangle R, class V, int kRows, int kColumns>
GPUOPS_HD Sorted<V, R.width * R.height> sorted(const V (&keys)[kRows][kColumns]) {
  if constexpr (R.width * R.height == 0) {
    return {};
  } else if constexpr (R.width > 1) {
    constexpr int kLeft = first_piece(R.x, R.width);
    return merge(sorted<Rectangle{R.x, R.y, kLeft, R.height}>(keys),
                 sorted<Rectangle{R.x + kLeft, R.y, R.width - kLeft, R.height}>(keys));
  } else if constexpr (R.height > 1) {
    constexpr int kTop = first_piece(R.y, R.height);
    return merge(sorted<Rectangle{R.x, R.y, 1, kTop}>(keys),
                 sorted<Rectangle{R.x, R.y + kTop, 1, R.height - kTop}>(keys));
  } else {
    return {{keys[R.y][R.x]}};
  }
}

// The medians of kWidth x kHeight neighbouring windows. Both are powers of two.
//
// The windows of a patch have a core in common. If the median has rank r, and u elements lie outside the
// core, only ranks r - u to r of the core can be it, and the rest are dropped. Each half of the patch has a
// larger core, so it merges the difference in and drops more, until one window and one candidate are left.
template <class V, int kSide, int kWidth, int kHeight>
class MedianNetwork {
 public:
  V keys[kSide + kHeight - 1][kSide + kWidth - 1], medians[kHeight][kWidth];

  GPUOPS_HD void run() {
    constexpr Rectangle kPatch{0, 0, kWidth, kHeight};
    narrow<kPatch, kSide * kSide / 2>(sorted<core_of(kPatch)>(keys));
  }

 private:
  GPUOPS_HD static constexpr Rectangle core_of(Rectangle patch) {
    return {patch.x + patch.width - 1, patch.y + patch.height - 1, kSide - patch.width + 1,
            kSide - patch.height + 1};
  }

  template <Rectangle P, int kRank, int N>
  GPUOPS_HD void narrow(const Sorted<V, N>& core) {
    constexpr Rectangle C = core_of(P);
    constexpr int kDropped = max(kRank - (kSide * kSide - C.width * C.height), 0), kLeft = kRank - kDropped;
    const auto candidates = slice<kDropped, min(kRank + 1, N)>(core);
    if constexpr (P.width > 1) {
      constexpr int kHalf = P.width / 2;
      narrow<Rectangle{P.x, P.y, kHalf, P.height}, kLeft>(
          merge(candidates, sorted<Rectangle{C.x - kHalf, C.y, kHalf, C.height}>(keys)));
      narrow<Rectangle{P.x + kHalf, P.y, kHalf, P.height}, kLeft>(
          merge(candidates, sorted<Rectangle{C.x + C.width, C.y, kHalf, C.height}>(keys)));
    } else if constexpr (P.height > 1) {
      constexpr int kHalf = P.height / 2;
      narrow<Rectangle{P.x, P.y, 1, kHalf}, kLeft>(
          merge(candidates, sorted<Rectangle{C.x, C.y - kHalf, C.width, kHalf}>(keys)));
      narrow<Rectangle{P.x, P.y + kHalf, 1, kHalf}, kLeft>(
          merge(candidates, sorted<Rectangle{C.x, C.y + C.height, C.width, kHalf}>(keys)));
    } else {
      medians[P.y][P.x] = candidates.at[0];
    }
  }
};

// Calls `f(key, side)` with the type of the keys and the window's side as a constant. The filter must be one
// that `is_small_square_median` accepts.
template <class F>
void visit_network(const Filter& filter, F&& f) {
  visit_width(width_of(filter.dtype), [&]<class Key>(Key key) {
    if constexpr (sizeof(Key) <= 4) {
      const int side = filter.window.extent.width;
      if (side == 3) return f(key, std::integral_constant<int, 3>{});
      if (side == 5) return f(key, std::integral_constant<int, 5>{});
      if (side == 7) return f(key, std::integral_constant<int, 7>{});
      f(key, std::integral_constant<int, kLargestNetwork>{});
    }
  });
}

}  // namespace gpuops::rank
