// The counters that a process shares with its children.
//
// They live in a file that every process of a job maps, so a report needs no message from any of them, and
// loses nothing when one is killed. Each entry carries its own label, which lets
// torch_gpuops/_accelerate/tally.py read the file without this library. That module repeats the layout.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

namespace gpuops::accelerate {

struct alignas(256) Entry {
  std::atomic<uint64_t> key;
  std::atomic<int64_t> calls;
  // A timed call is added once for each call that it stands for, and `weight` counts those.
  std::atomic<int64_t> weight, our_nanoseconds, torch_nanoseconds;
  char label[216];

  // The file starts as zeros, which end the text.
  void name(std::string_view text) { text.copy(label, sizeof(label) - 1); }
};

struct Tally {
  static constexpr int kCounts = 1023, kShapes = 1024;

  // The time that profiled processes have run, and the part of it that went into building and timing.
  std::atomic<int64_t> running_nanoseconds, overhead_nanoseconds;
  Entry counts[kCounts];  // One for each function, device and outcome.
  Entry shapes[kShapes];  // The profile's hash table, with an entry for each group of similar calls.

  // Finds or claims the entry of a key, which is not 0. Returns null if the table is too full.
  Entry* find(uint64_t key, const auto& make_label) {
    constexpr int kMostProbes = 64;
    for (int probe = 0; probe < kMostProbes; ++probe) {
      Entry& entry = shapes[(key + probe) % kShapes];
      uint64_t found = 0;
      if (entry.key.compare_exchange_strong(found, key)) entry.name(make_label());
      if (found == 0 || found == key) return &entry;
    }
    return nullptr;
  }
};
static_assert(sizeof(Entry) == 256 && sizeof(Tally) == 2048 * sizeof(Entry));

// The tallies that this process adds to: its own, and those of its ancestors. None is ever unmapped, because
// another thread may be adding to it.
class Tallies {
 public:
  static std::span<const std::atomic<Tally*>> all() { return {slots_, std::min(count_.load(), kMost)}; }
  static Tally& newest() { return *slots_[(count_ - 1) % kMost]; }

  // Only one thread calls this at a time. Past `kMost` generations, the oldest gives way.
  static bool attach(const char* path) {
    const int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0) return false;
    void* memory = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (memory == MAP_FAILED) return false;
    slots_[count_ % kMost] = static_cast<Tally*>(memory);
    ++count_;
    return true;
  }

 private:
  static constexpr size_t kMost = 16;
  static inline std::atomic<Tally*> slots_[kMost];
  static inline std::atomic<size_t> count_;
};

}  // namespace gpuops::accelerate
