// Reduces narrow rows with no sort, by adding each entry to its group's States in a table.
//
// The entries are cut into a few parts, each with a table of its own, which are then merged in order. The
// number of parts follows from the sizes alone, so the bits do not depend on the number of threads.
#include <algorithm>

#include "host/threads.h"
#include "reduce/cpu/entries.h"
#include "reduce/cpu/methods.h"

namespace gpuops::reduce {
namespace {

template <class Reducer, class Batch, class States>
void add_batch(const Reduction& job, const StagedSlots& slots, int first, int last, const Batch batch,
               int64_t columns, States* table, int64_t* counts) {
  const Reducer reducer(job);
  const Ids ids = job.groups.ids;
  const int64_t groups = job.groups.count, width = job.input.width, begin = slots.begin;
  // Single numbers with 64-bit ids are the usual input, and all the tests of the general loop would show
  // there.
  visit_flag(width == 1 && ids.indices.width == 8 && !slots.has_gaps, [&](auto is_usual) {
    for (int i = first; i < last; ++i) {
      const int64_t id =
          is_usual ? static_cast<const int64_t*>(ids.indices.data)[begin + i] : ids.indices[begin + i];
      const int64_t group = ids.checked(id, groups);
      if (group == kNoRow || !(is_usual || slots.has_row(i))) continue;
      States* states = table + (is_usual ? group : group * width);
      for (int64_t column = 0; column < (is_usual ? 1 : columns); ++column)
        states[column][0] = reducer.add(states[column][0], batch.row(i)[column], begin + i);
      if (counts) ++counts[group];
    }
  });
}

template <class Reducer>
void reduce_in_tables_as(Context& context, const Reduction& job) {
  using States = Vec<typename Reducer::State, 1>;
  const Reducer reducer(job);
  const int64_t groups = job.groups.count, width = job.input.width, cells = groups * width;
  const int64_t parts =
      clamp(job.entries / max(groups * tuning::kEntriesPerTableRow, kGrain), 1, tuning::kMostTables);
  // Counting would double the random accesses of a plain sum, whose empty groups come out right without it.
  const bool is_counted = !is_plain_sum(job) || job.output.start == Start::kInclude;
  const int64_t table_stride = unshared_stride<States>(cells),
                count_stride = unshared_stride<int64_t>(groups);
  States* tables = context.scratch<States>(parts * table_stride);
  int64_t* counts = is_counted ? context.scratch<int64_t>(parts * count_stride) : nullptr;

  parallel_each(parts, job.entries / parts * width, [&](int64_t part) {
    States* table = tables + part * table_stride;
    int64_t* own_counts = is_counted ? counts + part * count_stride : nullptr;
    std::fill_n(table, cells, States{reducer.identity()});
    if (is_counted) std::fill_n(own_counts, groups, 0);
    const int64_t begin = part_start(job.entries, parts, part),
                  end = part_start(job.entries, parts, part + 1);
    for (int64_t slice = 0; slice * tuning::kSliceColumns < width; ++slice) {
      const Columns columns = slice_of(width, slice);
      for_each_batch<Reducer>(job, {.rows = job.input.data}, begin, end, columns,
                              [&](const StagedSlots& slots, int first, int last, auto batch) {
                                add_batch<Reducer>(job, slots, first, last, batch, columns.count,
                                                   table + columns.first, slice == 0 ? own_counts : nullptr);
                              });
    }
  });

  parallel_ranges(groups, 4 * parts * width, [&](int64_t begin, int64_t end) {
    for (int64_t part = 1; part < parts; ++part) {
      for (int64_t cell = begin * width; cell < end * width; ++cell)
        tables[cell][0] = reducer.merge(tables[cell][0], tables[part * table_stride + cell][0]);
      for (int64_t group = begin; is_counted && group < end; ++group)
        counts[group] += counts[part * count_stride + group];
    }
    const int64_t step = is_counted ? 1 : end - begin;
    for (int64_t group = begin; group < end; group += step)
      write_results<Reducer>(job, group * width, tables + group * width, step * width,
                             is_counted ? counts[group] : 1);
  });
}

}  // namespace

void reduce_in_tables(Context& context, const Reduction& job) {
  visit_cpu_reducer(job, [&]<class Reducer>() { reduce_in_tables_as<Reducer>(context, job); });
}

}  // namespace gpuops::reduce
