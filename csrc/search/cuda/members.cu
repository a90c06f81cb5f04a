// Tests elements for membership in a set. search/members.h has the rules that this shares with the CPU.
//
// For a small set, each block builds a hash table of its own in shared memory, and one launch does all.
// A larger set is built once, in scratch. A first kernel finds the range of its keys. The later kernels then
// use the scratch as a bitmap if that range fits, and as a hash table if it does not.
//
// An insertion into a table that outgrows L2 costs a random read of DRAM and a random write. So the keys of
// such a table are first partitioned by the top bits of their hashes. Each part then fills one stretch of the
// table, while that stretch stays in L2.
#include "search/members.h"

#include "core/method.h"
#include "device/block/reduce.cuh"
#include "device/grid/hash_table.cuh"
#include "device/launch.cuh"
#include "device/partial_vectors.cuh"

namespace gpuops::search {
namespace {

constexpr int kThreads = 256, kSharedThreads = 512, kInsertThreads = 512;
constexpr int kSharedBytes = 64 << 10, kSharedBlocks = 3;  // The blocks on a multiprocessor, at most.
constexpr int kMostSharedKeys = 2048;
constexpr int kBatch = 4;  // The test values that a thread has in flight.

// The slowest lane sets a warp's pace, so a table is kept this sparse while its memory costs nothing.
constexpr int kSlotsPerKey = 8;

// A thread looks up this many neighbouring elements at a time.
template <class Bits>
constexpr int kRun = sizeof(Bits) == 8 ? 4 : 8;

// The slot after the table's last says whether the set has the key 0.
template <class Word>
using Table = HashTable<Word, kNoProbeLimit>;

// Calls `visit(batch)` for this thread's batches of TestKeys. All threads of a block make as many calls.
template <class Bits, class Visit>
__device__ __forceinline__ void for_each_test_batch(const Members<Bits>& job, int thread, int threads,
                                                    Visit visit) {
  const int count = job.test.length;
  for (int first = thread; first - int(threadIdx.x) < count; first += kBatch * threads) {
    uint64_t bits[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) bits[i] = job.test_bits(min(first + i * threads, count - 1));
    typename Members<Bits>::TestKey batch[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      batch[i] = job.test_key(bits[i]);
      batch[i].is_member &= first + i * threads < count;
    }
    visit(batch);
  }
}

// `look_up(keys, found)` takes the keys of one run.
template <class Bits, class LookUp>
__device__ __forceinline__ void write_results(const Members<Bits>& job, LookUp look_up) {
  constexpr int N = kRun<Bits>;
  for (int64_t first = grid_thread_index() * N; first < job.elements.length;
       first += grid_thread_count() * N) {
    const int count = min(job.elements.length - first, N);
    const auto run =
        bit_cast<Vec<Bits, N>>(load_words<N>(static_cast<const Bits*>(job.elements.data) + first, count));
    Register<Bits> keys[N];
#pragma unroll
    for (int i = 0; i < N; ++i) keys[i] = job.key_of(run[i]);
    bool found[N];
    look_up(keys, found);
    Vec<uint8_t, N> results;
#pragma unroll
    for (int i = 0; i < N; ++i) results[i] = job.result(first + min(i, count - 1), found[i]);
    store_vector(job.results + first, results, count);
  }
}

template <class Bits, class Word>
__device__ __forceinline__ void look_up_in_table(const Members<Bits>& job, Table<Word> table) {
  constexpr int N = kRun<Bits>;
  const bool has_zero = table.slots[table.size];
  write_results(job, [&](const Word(&keys)[N], bool (&found)[N]) {
    typename Table<Word>::Probe probes[N];
#pragma unroll
    for (int i = 0; i < N; ++i) probes[i] = table.start_probe(job.scrambled(keys[i]));
#pragma unroll
    for (int i = 0; i < N; ++i)
      found[i] = table.find(probes[i]) != kNoHashSlot && (probes[i].key || has_zero);
  });
}

template <class Bits>
__global__ __launch_bounds__(kSharedThreads,
                             kSharedBlocks) void shared_set_kernel(const __grid_constant__ Members<Bits> job,
                                                                   uint32_t size) {
  using Word = Register<Bits>;
  AtomicWord<Word>* slots = dynamic_shared<AtomicWord<Word>>();
  for (uint32_t slot = threadIdx.x; slot <= size; slot += kSharedThreads) slots[slot] = 0;
  __syncthreads();
  // Atomics on shared memory are cheap, so the keys need none of the care that HashTable::insert takes.
  const auto insert = [&](Word key) {
    if (key == 0) return void(atomicExch(slots + size, 1));
    for (uint32_t slot = home_slot(key, size);; slot = next_slot(slot, size)) {
      if (const Word held = atomicCAS(slots + slot, 0, key); held == 0 || held == key) return;
    }
  };
  for_each_test_batch(job, threadIdx.x, kSharedThreads, [&](const auto& batch) {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (batch[i].is_member) insert(job.scrambled(batch[i].key));
    }
  });
  __syncthreads();
  look_up_in_table(job, Table<Word>{dynamic_shared<Word>(), size});
}

// A set in cleared scratch.
template <class Bits>
struct GlobalSet {
  using Word = Register<Bits>;
  static constexpr bool kIsNarrow = sizeof(Bits) < 4;  // The bitmap has a bit for every key of the dtype.

  uint64_t* extremes;  // The least key, inverted, and the greatest.
  Table<Word> table;

  __device__ Bitmap<Word> bitmap() const {
    const Word least = kIsNarrow ? 0 : ~Word(extremes[0]), greatest = kIsNarrow ? Bits(-1) : extremes[1];
    return {reinterpret_cast<uint32_t*>(table.slots), least, greatest - least};
  }

  __device__ bool is_bitmap() const { return kIsNarrow || bitmap().span / (8 * sizeof(Word)) < table.size; }
};

template <class Word>
__global__ __launch_bounds__(kThreads) void range_kernel(const __grid_constant__ Members<Word> job,
                                                         GlobalSet<Word> set) {
  Vec<Word, 2> extremes{};
  for_each_test_batch(job, grid_thread_index(), grid_thread_count(), [&](const auto& batch) {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (batch[i].is_member) extremes = {max(extremes[0], ~batch[i].key), max(extremes[1], batch[i].key)};
    }
  });
  extremes = block_reduce(extremes, Maximum{});
  if (threadIdx.x < 2) atomic_max(set.extremes + threadIdx.x, threadIdx.x ? extremes[1] : extremes[0]);
}

// Inserts scrambled keys. A key of 0 is passed over.
template <class Word>
__device__ __forceinline__ void insert_batch(const Table<Word>& table, const Word (&keys)[kBatch]) {
  typename Table<Word>::Probe probes[kBatch];
#pragma unroll
  for (int i = 0; i < kBatch; ++i) probes[i] = table.start_probe(keys[i]);
#pragma unroll
  for (int i = 0; i < kBatch; ++i) table.insert(probes[i], [](uint32_t, bool) {}, [] {});
}

// Scrambled keys that wait to be inserted.
template <class Word>
struct Parts {
  static constexpr int kBits = 6, kCount = 1 << kBits;

  Word* keys;       // [kCount, capacity], or null if the keys are inserted at once.
  uint32_t* sizes;  // These start at 0, and may come to exceed the capacity.
  uint32_t capacity;

  // All threads of the block call this together. Each key that finds a place is replaced by 0. The others are
  // left to the caller, and are mostly the copies of a frequent key, whose slot stays in the cache anyway.
  __device__ __forceinline__ void take(Word (&batch)[kBatch]) const {
    __shared__ uint32_t counts[kCount], starts[kCount];
    if (threadIdx.x < kCount) counts[threadIdx.x] = 0;
    __syncthreads();
    uint32_t parts[kBatch], ranks[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      parts[i] = hash(batch[i]) >> (32 - kBits);
      ranks[i] = batch[i] ? atomicAdd(counts + parts[i], 1) : 0;
    }
    __syncthreads();
    if (threadIdx.x < kCount) starts[threadIdx.x] = atomicAdd(sizes + threadIdx.x, counts[threadIdx.x]);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (const uint32_t place = starts[parts[i]] + ranks[i]; batch[i] && place < capacity)
        keys[parts[i] * capacity + place] = batch[i], batch[i] = 0;
    }
  }
};

// Both forms look before they write, since atomics on the word of a frequent key would queue.
template <class Bits>
__global__ __launch_bounds__(kInsertThreads, 2) void insert_kernel(const __grid_constant__ Members<Bits> job,
                                                                   GlobalSet<Bits> set,
                                                                   Parts<Register<Bits>> parts) {
  using Word = Register<Bits>;
  if (set.is_bitmap()) {
    const Bitmap<Word> bitmap = set.bitmap();
    return for_each_test_batch(job, grid_thread_index(), grid_thread_count(), [&](const auto& batch) {
      uint32_t words[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i)
        words[i] = batch[i].is_member ? load_relaxed(bitmap.word_of(batch[i].key)) : ~0u;
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (const uint32_t bit = bitmap.bit_of(batch[i].key); !(words[i] & bit))
          atomic_or(bitmap.word_of(batch[i].key), bit);
      }
    });
  }
  bool has_zero = false;
  for_each_test_batch(job, grid_thread_index(), grid_thread_count(), [&](const auto& batch) {
    Word keys[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      keys[i] = batch[i].is_member ? job.scrambled(batch[i].key) : 0;
      has_zero |= batch[i].is_member && batch[i].key == 0;
    }
    if (parts.keys) parts.take(keys);
    insert_batch(set.table, keys);
  });
  if (has_zero) set.table.slots[set.table.size] = 1;
}

// Blocks start in order, so those that run at one time work on only a few parts.
template <class Word>
__global__ __launch_bounds__(kThreads) void insert_parts_kernel(Table<Word> table, Parts<Word> parts) {
  const uint32_t start = blockIdx.x * kThreads * kBatch, part = start / parts.capacity;
  const uint32_t end = part * parts.capacity + min(parts.sizes[part], parts.capacity);
  Word keys[kBatch];
#pragma unroll
  for (int i = 0; i < kBatch; ++i) {
    const uint32_t place = start + i * kThreads + threadIdx.x;
    keys[i] = place < end ? __ldcs(parts.keys + place) : 0;
  }
  insert_batch(table, keys);
}

template <class Bits>
__global__ __launch_bounds__(kThreads, 4) void look_up_kernel(const __grid_constant__ Members<Bits> job,
                                                              GlobalSet<Bits> set) {
  using Word = Register<Bits>;
  constexpr int N = kRun<Bits>;
  if (!set.is_bitmap()) return look_up_in_table(job, set.table);
  const Bitmap<Word> bitmap = set.bitmap();
  write_results(job, [&](const Word(&keys)[N], bool (&found)[N]) {
#pragma unroll
    for (int i = 0; i < N; ++i) found[i] = bitmap.contains(keys[i]);
  });
}

template <class Bits>
void look_up_in_shared_set(Context& context, const Members<Bits>& job) {
  constexpr int kWordBytes = sizeof(Register<Bits>);
  const uint32_t size =
      clamp(4 * kSlotsPerKey * job.test.length, kSharedThreads, kSharedBytes / kWordBytes - 1);
  const int bytes = (size + 1) * kWordBytes;
  const Device& device = current_device();
  const int64_t resident =
      min(device.resident_blocks(kSharedThreads, bytes), kSharedBlocks * device.multiprocessors);
  const int64_t blocks = min(ceil_div(job.elements.length, kSharedThreads * kRun<Bits>), resident);
  launch<shared_set_kernel<Bits>>(context, {blocks, kSharedThreads, bytes}, job, size);
}

template <class Bits>
void look_up_in_global_set(Context& context, const Members<Bits>& job) {
  using Word = Register<Bits>;
  constexpr bool kIsNarrow = GlobalSet<Bits>::kIsNarrow;
  constexpr int64_t kLeastSlots = (1 << 20) / sizeof(Word);  // As a bitmap, these hold ids up to 2^23.
  const int64_t count = job.test.length, slots_in_l2 = current_device().l2_bytes / sizeof(Word);
  const int64_t wanted = max(2 * count, min(kSlotsPerKey * count, slots_in_l2 / 2));
  const uint32_t size = kIsNarrow ? (1 << 16) / 32 : max(wanted, kLeastSlots);

  struct alignas(128) Header {
    uint64_t extremes[2];
    uint32_t part_sizes[Parts<Word>::kCount];
  };
  Header* header = cleared_scratch<Header>(context, 1 + ceil_div((size + 1) * sizeof(Word), sizeof(Header)));
  const GlobalSet<Bits> set{header->extremes, {reinterpret_cast<Word*>(header + 1), size}};
  Parts<Word> parts{nullptr, header->part_sizes};
  if (!kIsNarrow && prefers("isin.insertion.by_parts", size > slots_in_l2)) {
    parts.capacity = round_up(count * 9 / 8 / parts.kCount + 1, kThreads * kBatch);
    parts.keys = context.scratch<Word>(parts.kCount * parts.capacity);
  } else {
    settle_for("isin.insertion.at_once");
  }

  const int64_t batches = ceil_div(count, kBatch);
  if constexpr (!kIsNarrow)
    launch<range_kernel<Bits>>(context, grid_stride_shape(batches, kThreads), job, set);
  launch<insert_kernel<Bits>>(context, grid_stride_shape(batches, kInsertThreads), job, set, parts);
  // If the set is a bitmap, the parts have stayed empty.
  launch<insert_parts_kernel<Word>>(context, {parts.kCount * parts.capacity / (kThreads * kBatch), kThreads},
                                    set.table, parts);
  launch<look_up_kernel<Bits>>(
      context, grid_stride_shape(ceil_div(job.elements.length, kRun<Bits>), kThreads), job, set);
}

void look_up_by_best_method(Context& context, const Membership& membership) {
  for_each_piece(context, membership, [&](const auto& job) {
    if (job.test.length <= kMostSharedKeys && prefers("isin.shared_set", true))
      return look_up_in_shared_set(context, job);
    settle_for("isin.global_set");
    look_up_in_global_set(context, job);
  });
}

}  // namespace

GPUOPS_EXPORT(find_members, look_up_by_best_method);

}  // namespace gpuops::search
