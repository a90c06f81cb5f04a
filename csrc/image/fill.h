// The two parallel loops in which steps that both backends share are written. cpu/fill.h defines them for the
// CPU, and cuda/fill.cuh and cuda/planes.cuh for a GPU.
//
// Each takes a *rule*, a struct whose call operator runs on either device. It is called once for a row or a
// plane, and provides the function for each element, so that work which they share is done once.
#pragma once

#include "image/sample.h"

namespace gpuops::image {

// Fills a contiguous matrix. `rule(row)` returns the function from a column to its element.
template <class T, class Rule>
void fill_rows(Context&, T* matrix, int64_t rows, int64_t columns, const Rule& rule);

// Gives each sample a result, in the images' layout. `rule(plane, apply)` calls `apply` with the function
// from a sample and the number of its pixel to the result. A rule may thus choose among several loops. The
// results may replace the samples.
template <class T, class Result, class Rule>
void map_samples(Context&, const Images&, Result* results, const Rule& rule);

}  // namespace gpuops::image
