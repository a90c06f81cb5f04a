// The methods of selection on the GPU, among which dispatch.cu chooses.
//
// They are made of these layers, each of which uses those above it:
//
//   records.cuh           an element's key and position as one integer, so that no two elements tie
//   team.cuh              one block, or several, that work on a row together
//   row.cuh               reads a row of any dtype and strides as records
//   radix_select.cuh      finds the record at a rank, exactly
//   sampling.cuh          finds thresholds in a sample, which leave few candidates for that search
//   on_chip.cuh           collects a block's candidates in shared memory, as block_config.cuh lays it out
//   float_sample.cuh      with float_stream.cuh, does the last two steps more quickly for top-k of floats
//   sort_candidates.cuh   orders the first k candidates
//   first_records.cuh     collects the candidates of top-k, by a block or a cluster
//   results.cuh           turns records into the operators' results
//   grid_pass.cuh         collects the candidates of long rows in global memory, with the whole GPU
#pragma once

#include "select/cuda/on_chip.cuh"
#include "select/cuda/results.cuh"

// Each method is compiled for both widths of Word.
#define GPUOPS_INSTANTIATE_METHOD(method)               \
  template decltype(method<uint32_t>) method<uint32_t>; \
  template decltype(method<uint64_t>) method<uint64_t>

namespace gpuops::select {

// short_rows.cu. A row has at most kLongestRowInRegisters elements.
template <class Word>
void top_k_of_short_rows(Context&, const Input<Word>&, const TopK&);
template <class Word>
void ranks_of_short_rows(Context&, const Input<Word>&, const Ranks&);

// thread_per_row.cu. A row is one run with no mask, of at most this length for elements of this many bytes.
constexpr int longest_row_of_thread(int width) { return width == 4 ? 32 : 64; }
void kth_by_threads(Context&, const Input<uint32_t>&, const KthValue&);

// warp_per_row.cu. k is at most kWarpSize.
template <class Word>
void top_k_by_warps(Context&, const Input<Word>&, const TopK&);

// top_k_by_blocks.cu and ranks_by_blocks.cu. Each config must fit. A cluster may be one block.
template <class Word>
int largest_top_k_cluster();
template <class Word>
void top_k_by_clusters(Context&, const Input<Word>&, const TopK&, const BlockConfig&);
template <class Word>
SplitRecords<Word> first_records_of_parts(Context&, const Input<Word>&, const TopK&, const BlockConfig&,
                                          int parts);
template <class Word>
void ranks_by_blocks(Context&, const Input<Word>&, const Ranks&, const BlockConfig&);

// by_sorting.cu. Rows must not be empty.
template <class Word>
void top_k_by_sorting(Context&, const Input<Word>&, const TopK&);
template <class Word>
void ranks_by_sorting(Context&, const Input<Word>&, const Ranks&);

// whole_grid.cu. The first returns each row's first k records in any order, for one of the next two to
// finish.
template <class Word>
SplitRecords<Word> first_records_by_grid(Context&, const Input<Word>&, int64_t k, float margin);
template <class Word>
void finish_on_chip(Context&, const Input<Word>&, const TopK&, SplitRecords<Word>, const BlockConfig&);
template <class Word>
void finish_by_sorting(Context&, const Input<Word>&, const TopK&, SplitRecords<Word>);
template <class Word>
void ranks_by_grid(Context&, const Input<Word>&, const Ranks&, float margin);

}  // namespace gpuops::select
