// Runs the steps on the GPU. With no torch header in it, this file compiles in seconds.
#include <stdexcept>
#include <string>

#include "launch.cuh"
#include "steps.h"

namespace tracks {

template <class Step>
void run(const Step& step, int64_t count, void* stream) {
  const cudaError_t status = launch(step, 0, count, static_cast<cudaStream_t>(stream));
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("track_finder: ") + cudaGetErrorString(status));
}

template void run(const MakeTriplets&, int64_t, void*);
template void run(const CountPartners&, int64_t, void*);
template void run(const MakeCircles&, int64_t, void*);
template void run(const Grade&, int64_t, void*);
template void run(const ListHits&, int64_t, void*);
template void run(const FitZSlopes&, int64_t, void*);

}  // namespace tracks
