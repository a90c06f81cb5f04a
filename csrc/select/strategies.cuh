// The GPU's ways to select, each instantiated for both Words. Those that return false may decline.
#pragma once

#include "select/results.cuh"

namespace gpuops::select {

template <class Word>
bool top_k_of_short_rows(Context&, const Input<Word>&, const TopK&);
template <class Word>
bool top_k_by_warps(Context&, const Input<Word>&, const TopK&);
template <class Word>
bool top_k_by_blocks(Context&, const Input<Word>&, const TopK&);
template <class Word>
void top_k_by_sorting(Context&, Sorts&, const Input<Word>&, const TopK&);
template <class Word>
void top_k_by_grid(Context&, Sorts&, const Input<Word>&, const TopK&);

template <class Word>
bool ranks_of_short_rows(Context&, const Input<Word>&, const Ranks&);
template <class Word>
bool ranks_by_blocks(Context&, const Input<Word>&, const Ranks&);
template <class Word>
void ranks_by_sorting(Context&, Sorts&, const Input<Word>&, const Ranks&);
template <class Word>
void ranks_by_grid(Context&, const Input<Word>&, const Ranks&);

template <class Word>
void keep_nucleus(Context&, const Input<Word>&, const TopKTopP&);

// These two finish a top-k from each row's first k records, in any order: by a block if they fit, or else by
// the sort family.
template <class Word>
bool finish_on_chip(Context&, const Input<Word>&, const TopK&, SplitRecords<Word>);
template <class Word>
void finish_by_sorting(Context&, Sorts&, const Input<Word>&, const TopK&, SplitRecords<Word>);

}  // namespace gpuops::select
