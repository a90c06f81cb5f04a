// Labels regions by union-find over the runs of regions/runs.h. The pixels are read once and the labels are
// written once. All steps between them work on two bits for each pixel and one word for each run.
//
//   1. find_runs      makes the bits, and a prefix sum numbers the runs.
//   2. link_upward    points each run at an earlier run that it touches. That joins most of every region,
//                     and no thread waits for an atomic or follows a path.
//   3. flatten        points each run at its root, by pointer jumping, so a long path takes few steps.
//   4. join_trees     joins the trees of the other contacts, where they are still apart.
//   5. flatten        again, and marks the roots. A second prefix sum numbers them.
//   6. number_runs and write_labels hand the numbers to the runs, and then to the pixels.
//
// A region's root is its first run, so the regions are numbered in the order of their first pixels.
#include "device/launch.cuh"
#include "device/partial_vectors.cuh"
#include "device/warp/scan.cuh"
#include "regions/cuda/forest.cuh"
#include "regions/runs.h"
#include "scan/api.h"

namespace gpuops::regions {
namespace {

template <class Bits>
__global__ void __launch_bounds__(kThreads) find_runs(Pixels<Bits> pixels, Runs runs) {
  const int64_t word = grid_thread_index(), first = word * kWordBits;
  if (word >= runs.word_count()) return;
  constexpr int kSize = FullVec<Bits>::kSize;
  Vec<WordsOf<Bits, kSize>, kWordBits / kSize> vectors;
#pragma unroll
  for (int i = 0; i < vectors.kSize; ++i)
    vectors[i] = load_words<kSize>(pixels.data + first + i * kSize, int(runs.pixels - first) - i * kSize);
  const Bits previous = word ? pixels.data[first - 1] : 0;
  runs.set_word(word, classify(pixels, bit_cast<Vec<Bits, kWordBits>>(vectors), previous));
}

// Calls `visit(run)` from the last run to the first. The kernels before and after go the other way, so each
// starts on the runs that are still in the L2 cache.
template <class Visit>
__device__ __forceinline__ void for_each_run_backward(const Runs& runs, Visit visit) {
  const int count = runs.count();
  for (int run = (count | (kWarpSize - 1)) - int(grid_thread_index()); run >= 0; run -= grid_thread_count()) {
    if (run < count) visit(run);
  }
}

// Makes each run a tree of its own. It also clears the counts of roots, since their prefix sum has the length
// of the most runs that there could be.
__global__ void __launch_bounds__(kThreads) plant_trees(Runs runs, uint32_t* parents, RankedBits roots) {
  await_earlier_kernels();
  for (int64_t word = grid_thread_index(); word < roots.word_count; word += grid_thread_count())
    roots.before[word] = 0;
  for_each_run_backward(runs, [&](uint32_t run) { parents[run] = run; });
}

// Chooses one contact of each run that starts in a word, as that run's link.
class LinkChooser {
 public:
  __device__ LinkChooser(uint32_t nonzero, uint32_t starts)
      : starts_(starts), ends_(nonzero & ~((nonzero & ~starts) >> 1)), unlinked_(starts) {}

  // Takes pixels that touch a run, and returns the first of them in each run that has no link yet. A carry
  // travels from the run's start to that pixel, and then another travels back.
  __device__ uint32_t choose(uint32_t touching) {
    const uint32_t links = (~(touching | ends_) + unlinked_) & touching;
    unlinked_ &= ~(__brev(~__brev(starts_) + __brev(links)) & starts_);
    return links;
  }

 private:
  uint32_t starts_, ends_, unlinked_;
};

// In a bool image every contact joins its runs, so the links can be chosen from the bits alone, and the other
// contacts are the rest. With other values, any contact may fail, so both sets have all of them.
enum class Subset { kLinks, kRest };

// All threads call this, and each finds the contacts of one word. The warp then shares its contacts out, so
// that all lanes have work and neighbouring lanes touch neighbouring runs. All lanes call
// `visit(later, earlier)` together, with two runs that belong together or with the same run twice.
template <Subset kSubset, class Bits, class Visit>
__device__ __forceinline__ void for_each_contact(const Pixels<Bits>& pixels, const Runs& runs, Visit visit) {
  __shared__ uint16_t lists[kThreads / kWarpSize][kWarpSize * kWordBits];
  uint16_t* list = lists[warp_index()];
  const int64_t word = grid_thread_index();
  const uint32_t own_word = min(word, runs.word_count() - 1);
  LinkChooser chooser(runs.nonzero[own_word], runs.starts.words[own_word]);
  runs.for_each_direction(own_word, [&](Contacts contacts) {
    uint32_t mask = word == own_word ? contacts.mask : 0;
    if (pixels.is_bool()) {
      const int shift = own_word * kWordBits - contacts.own;
      const uint32_t links = chooser.choose(mask >> shift) << shift;
      mask = kSubset == Subset::kLinks ? links : mask & ~links;
    }
    if (!__any_sync(kAllLanes, mask)) return;
    auto [slot, total] = warp_scan(count_bits(mask));
    uint16_t* next = list + slot;
    for_each_bit(mask, [&](int bit) { *next++ = lane_index() * kWordBits + bit; });
    const uint32_t own = shuffle(contacts.own, 0), other = shuffle(contacts.other, 0);
    __syncwarp();
#pragma unroll 1
    for (int i = lane_index(); i - lane_index() < total; i += kWarpSize) {
      const uint32_t offset = list[min(i, total - 1)], later = own + offset, earlier = other + offset;
      const uint32_t later_run = runs.run_at(later), earlier_run = runs.run_at(earlier);
      const bool is_contact = i < total && (pixels.is_bool() || pixels.are_equal(later, earlier));
      visit(later_run, is_contact ? earlier_run : later_run);
    }
    __syncwarp();
  });
}

template <class Bits>
__global__ void __launch_bounds__(kThreads) link_upward(Pixels<Bits> pixels, Runs runs, uint32_t* parents) {
  await_earlier_kernels();
  for_each_contact<Subset::kLinks>(pixels, runs, [&](uint32_t later, uint32_t earlier) {
    if (later != earlier) atomicMin(parents + later, earlier);
  });
}

template <class Bits>
__global__ void __launch_bounds__(kThreads, kJoiningBlocks)
    join_trees(Pixels<Bits> pixels, Runs runs, uint32_t* parents) {
  await_earlier_kernels();
  Joins joins(parents);
  for_each_contact<Subset::kRest>(pixels, runs,
                                  [&](uint32_t later, uint32_t earlier) { joins.add(later, earlier); });
  joins.finish();
}

// The grid has room for the most runs that there could be, since only the device knows their number.
__global__ void __launch_bounds__(kFlatteningThreads, kFlatteningBlocks)
    flatten(Runs runs, uint32_t* parents, RankedBits roots, bool marks_roots) {
  await_earlier_kernels();
  const uint32_t count = runs.count(), first = blockIdx.x * kTileNodes;
  if (first > count) return;
  flatten_tile(parents, first, count, [&](uint32_t run, bool is_root) {
    if (!marks_roots) return;
    const uint32_t marks = __ballot_sync(kAllLanes, is_root && run < count);
    if (lane_index() == 0 && run <= count) roots.set_word(run / kWordBits, marks);
  });
}

// Replaces each run's root by its region's number in the batch, and counts the regions of each image.
__global__ void __launch_bounds__(kThreads)
    number_runs(Runs runs, uint32_t* parents, RankedBits roots, int64_t images, uint32_t* regions_before,
                int64_t* counts) {
  await_earlier_kernels();
  for (int64_t image = grid_thread_index(); image < images; image += grid_thread_count()) {
    const auto before = [&](int64_t index) {
      return roots.rank(runs.starts.rank(index * runs.image_size.value()));
    };
    regions_before[image] = before(image);
    counts[image] = before(image + 1) - before(image);
  }
  for_each_run_backward(runs, [&](uint32_t run) { parents[run] = roots.rank(parents[run]) + 1; });
}

using LabelVector = FullVec<int32_t>;

__device__ __forceinline__ LabelVector labels_from(uint32_t first, const Runs& runs, const uint32_t* numbers,
                                                   const uint32_t* regions_before) {
  const uint32_t word = first / kWordBits, shift = first % kWordBits;
  const uint32_t nonzero = runs.nonzero[word] >> shift, starts = runs.starts.words[word] >> shift;
  uint32_t run = runs.starts.rank(first) - 1, image = runs.image_size.quotient(first);
  uint32_t image_end = (image + 1) * uint32_t(runs.image_size.value());
  LabelVector labels;
#pragma unroll
  for (int i = 0; i < labels.kSize; ++i) {
    if (first + i == image_end) ++image, image_end += runs.image_size.value();
    run += starts >> i & 1;
    labels[i] = nonzero >> i & 1 ? numbers[run] - regions_before[image] : 0;
  }
  return labels;
}

constexpr int kLabelsPerStep = kThreads * LabelVector::kSize;

__global__ void __launch_bounds__(kThreads)
    write_labels(Runs runs, const uint32_t* numbers, const uint32_t* regions_before, int32_t* labels) {
  await_earlier_kernels();
  const uint32_t first = blockIdx.x * kVectorsPerThread * kLabelsPerStep + threadIdx.x * LabelVector::kSize;
  LabelVector vectors[kVectorsPerThread];
#pragma unroll
  for (int i = 0; i < kVectorsPerThread; ++i) {
    const uint32_t at =
        min(first + i * kLabelsPerStep, runs.pixels / LabelVector::kSize * LabelVector::kSize);
    vectors[i] = labels_from(at, runs, numbers, regions_before);
  }
#pragma unroll
  for (int i = 0; i < kVectorsPerThread; ++i) {
    if (const uint32_t at = first + i * kLabelsPerStep; at < runs.pixels)
      store_vector(labels + at, vectors[i], runs.pixels - at);
  }
}

void rank_bits(Context& context, const RankedBits& bits) {
  scan::Scan sums{bits.before, bits.before, DType::kInt32, DType::kInt32, 1, bits.word_count, 1};
  sums.is_exclusive = true;
  scan::prefix_sums(context, sums);
}

template <class Bits>
void label_batch(Context& context, const Images& images, Pixels<Bits> pixels, int connectivity,
                 int32_t* labels, int64_t* counts) {
  const Runs runs(context, images, connectivity);
  const RankedBits roots(context, most_runs(images));
  uint32_t* parents = context.scratch<uint32_t>(most_runs(images));
  uint32_t* regions_before = context.scratch<uint32_t>(images.count);

  const LaunchShape by_word{ceil_div(runs.word_count(), kThreads), kThreads};
  const int64_t resident = current_device().resident_blocks(kThreads, 0);
  const LaunchShape by_run = dependent({min(ceil_div(most_runs(images), kThreads), resident), kThreads});
  const LaunchShape by_tile = dependent({most_runs(images) / kTileNodes + 1, kFlatteningThreads});
  const LaunchShape by_pixel{ceil_div(images.pixels(), kVectorsPerThread * kLabelsPerStep), kThreads};

  launch<find_runs<Bits>>(context, by_word, pixels, runs);
  rank_bits(context, runs.starts);
  launch<plant_trees>(context, by_run, runs, parents, roots);
  launch<link_upward<Bits>>(context, dependent(by_word), pixels, runs, parents);
  launch<flatten>(context, by_tile, runs, parents, roots, false);
  launch<join_trees<Bits>>(context, dependent(by_word), pixels, runs, parents);
  launch<flatten>(context, by_tile, runs, parents, roots, true);
  rank_bits(context, roots);
  launch<number_runs>(context, by_run, runs, parents, roots, images.count, regions_before, counts);
  launch<write_labels>(context, dependent(by_pixel), runs, parents, regions_before, labels);
}

void label_in_batches(Context& context, const Images& images, int connectivity, int32_t* labels,
                      int64_t* counts) {
  for_each_batch(context, images, kBatchPixels, [&](const Images& batch, int64_t first) {
    visit_pixels(batch, [&](auto pixels) {
      label_batch(context, batch, pixels, connectivity, labels + first * images.extent.size(),
                  counts + first);
    });
  });
}

}  // namespace

GPUOPS_EXPORT(label_regions, label_in_batches);

}  // namespace gpuops::regions
