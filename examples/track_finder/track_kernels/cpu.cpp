// Runs the steps on torch's thread pool.
#include <ATen/Parallel.h>

#include "steps.h"

namespace tracks {

template <class Step>
void run(const Step& step, int64_t count, void*) {
  constexpr int64_t kGrain = 1024;
  at::parallel_for(0, count, kGrain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) step(i);
  });
}

template void run(const MakeTriplets&, int64_t, void*);
template void run(const CountPartners&, int64_t, void*);
template void run(const MakeCircles&, int64_t, void*);
template void run(const Grade&, int64_t, void*);
template void run(const ListHits&, int64_t, void*);
template void run(const FitZSlopes&, int64_t, void*);

}  // namespace tracks
