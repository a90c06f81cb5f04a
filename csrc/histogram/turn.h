// Makes the calls that change one running histogram take turns, whatever threads and streams they come from.
#pragma once

#include <mutex>

#include "core/context.h"

namespace gpuops::histogram {

// Histograms are dealt to this many queues by their address. Two that share a queue lose only some overlap.
constexpr int kQueues = 256;

// The call's stream waits for the work of the queue's last turn, and then marks the end of its own. The host
// never waits for the device. A captured call does neither: whoever replays the graph chooses its order.
void await_last_turn(Context&, int queue);
void mark_end_of_turn(Context&, int queue);

inline std::mutex mutexes_of_queues[kQueues];

template <class Work>
void in_turn(Context& context, const void* state, Work work) {
  const int queue = (uint64_t(uintptr_t(state)) * 0x9e3779b97f4a7c15 >> 32) % kQueues;
  const std::lock_guard lock(mutexes_of_queues[queue]);
  await_last_turn(context, queue);
  work();
  mark_end_of_turn(context, queue);
}

}  // namespace gpuops::histogram
