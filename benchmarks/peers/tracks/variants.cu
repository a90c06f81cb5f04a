// The example's Grade step, changed in one respect at a time. Each entry point returns a cudaError_t.
#include "association.h"
#include "launch.cuh"

namespace tracks {
namespace {

// Tests every axial tube against the circle, instead of solving for the crossings.
struct GradeAllTubes : Grade {
  __device__ void operator()(int64_t i) const {
    const Candidate candidate = candidates[i];
    const Circle circle = candidate.circle;
    Tally tally;
    for (int row = 0; row < kSectors * kLayers; ++row) {
      if (!is_axial(row % kLayers)) continue;
      for (int tube = detector.row_first_tube[row]; tube < detector.row_first_tube[row + 1]; ++tube) {
        const Point centre = detector.centre(tube);
        if (!circle.is_within(kReach, centre) || !circle.is_on_outgoing_side(centre)) continue;
        const Slots hits = hits_in(index, tube, candidate.window());
        if (!hits.empty()) tally.add(row % kLayers, hits, circle.distance(centre));
      }
    }
    grades.store(i, circle, tally);
  }
};

struct TubeRecord {
  Point centre;
  int32_t neighbours[kNeighbours], pivot;
};

struct HitRecord {
  int64_t time, id;
  int32_t tube;
};

struct RecordDetector : Detector {
  const TubeRecord* tubes;

  HOST_DEVICE Point centre(int tube) const { return tubes[tube].centre; }
};

struct RecordIndex {
  const int64_t* offsets;
  const HitRecord* hits;

  HOST_DEVICE int64_t time(int64_t slot) const { return hits[slot].time; }
};

// Reads tubes, hits and candidates from arrays of structures.
struct GradeRecords {
  RecordDetector detector;
  RecordIndex index;
  const Candidate* candidates;
  Grades grades;

  __device__ void operator()(int64_t i) const {
    const Candidate candidate = candidates[i];
    grades.store(i, candidate.circle, tally_along(detector, index, candidate));
  }
};

static_assert(sizeof(TubeRecord) == 36 && sizeof(HitRecord) == 24 && sizeof(Candidate) == 32,
              "grading.py packs these");

}  // namespace

extern "C" int all_tubes(const Grade* step, int64_t count, cudaStream_t stream) {
  return launch(GradeAllTubes{*step}, 0, count, stream);
}

extern "C" int array_of_structures(const void* step, int64_t count, cudaStream_t stream) {
  return launch(*static_cast<const GradeRecords*>(step), 0, count, stream);
}

// A launch for each bunch, on the streams in turn. `starts` is on the host.
extern "C" int host_streams(const Grade* step, const int64_t* starts, int64_t bunches,
                            const cudaStream_t* streams, int64_t stream_count) {
  for (int64_t bunch = 0; bunch < bunches; ++bunch) {
    const cudaError_t status = launch(*step, starts[bunch], starts[bunch + 1], streams[bunch % stream_count]);
    if (status != cudaSuccess) return status;
  }
  return cudaSuccess;
}

}  // namespace tracks
