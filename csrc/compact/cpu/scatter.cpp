// The inverse of compaction. groups.h explains the two passes.
#include <cstring>

#include "compact/cpu/packing.h"

namespace gpuops::compact {
namespace {

// From this width on, a row is worth a call of memcpy.
constexpr int64_t kLeastCopiedBytes = 64;

// Writes some of the bytes of a group's rows: the columns [begin, end) of each.
void scatter_columns(const Scatter& job, int64_t first, const uint8_t* keep, int size, int64_t next_row,
                     int64_t begin, int64_t end) {
  for (int i = 0; i < size; ++i) {
    const int64_t offset = (first + i) * job.row_bytes + begin;
    char* target = static_cast<char*>(job.output) + offset;
    if (keep[i] && next_row < job.source_rows) {
      std::memcpy(target, static_cast<const char*>(job.source) + next_row++ * job.row_bytes + begin,
                  end - begin);
    } else if (!job.others) {
      std::memset(target, 0, end - begin);
    } else if (job.others != job.output) {
      std::memcpy(target, static_cast<const char*>(job.others) + offset, end - begin);
    }
  }
}

// A random mask would defeat the branch predictor. So all of a group's rows are first written as if none were
// kept, and the kept ones are then overwritten from a list, while the group is in the cache.
template <class T>
void scatter_narrow_rows(const Scatter& job, int64_t first, const uint8_t* keep, int size, int64_t next_row) {
  const int64_t units = job.row_bytes / sizeof(T);
  T* target = static_cast<T*>(job.output) + first * units;
  if (!job.others) {
    std::memset(target, 0, size * job.row_bytes);
  } else if (job.others != job.output) {
    std::memcpy(target, static_cast<const T*>(job.others) + first * units, size * job.row_bytes);
  }
  uint32_t positions[kGroup];
  const int kept = clamp(job.source_rows - next_row, 0, list_kept(keep, size, positions));
  const T* source = static_cast<const T*>(job.source) + min(next_row, job.source_rows) * units;
  for (int64_t unit = 0; unit < units; ++unit) {
    for (int i = 0; i < kept; ++i) target[positions[i] * units + unit] = source[i * units + unit];
  }
}

void scatter(Context&, const CountedMask& mask, const Scatter& job) {
  if (job.needs_enough && *mask.offsets.total > job.source_rows) return;
  const auto for_group = [&](int64_t group, auto write) {
    visit_group<uint8_t>(mask.bytes, group, [&](const uint8_t* keep, int size) {
      write(job, group * kGroup, keep, size, mask.offsets.starts[group]);
    });
  };
  const int64_t groups = mask.offsets.groups, group_bytes = min(mask.bytes.length, kGroup) * job.row_bytes;
  if (job.row_bytes < kLeastCopiedBytes) {
    return visit_unit(nullptr, job.alignment(), [&]<class T>(T) {
      parallel_each(groups, group_bytes / 4,
                    [&](int64_t group) { for_group(group, scatter_narrow_rows<T>); });
    });
  }
  // Wide rows may make only a few groups, so threads then share the columns too.
  const int64_t parts =
      groups < 4 * thread_count() ? min(job.row_bytes / kLeastCopiedBytes, thread_count()) : 1;
  parallel_each(groups * parts, group_bytes / parts / 4, [&](int64_t task) {
    const int64_t part = task / groups;
    for_group(task % groups, [&](const auto&... group) {
      scatter_columns(group..., part_start(job.row_bytes, parts, part),
                      part_start(job.row_bytes, parts, part + 1));
    });
  });
}

}  // namespace

GPUOPS_EXPORT(scatter_rows, scatter);

}  // namespace gpuops::compact
