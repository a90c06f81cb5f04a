// Prefix sums on the CPU.
//
// Long lines are cut into pieces of a fixed length, so the order of additions does not depend on the number
// of threads. The pieces are summed side by side, and then each is added up from the sum of those before it.
#include <algorithm>
#include <utility>
#include <vector>

#include "host/threads.h"
#include "scan/scan.h"

namespace gpuops::scan {
namespace {

constexpr int64_t kPieceElements = 1 << 16;
constexpr int64_t kLeastPieceLength = 256;
constexpr int64_t kBandColumns = 1024;  // Whose running sums stay in L1.
constexpr int64_t kEnoughBands = 16;    // To occupy the threads without cutting.

int64_t piece_length(const Sums& sums, int64_t bands) {
  const int64_t length = max(kPieceElements / sums.inner, kLeastPieceLength);
  if (length < sums.length && prefers("scan.in_pieces", sums.outer * bands < kEnoughBands)) return length;
  settle_for("scan.whole");
  return sums.length;
}

template <class Types>
class Adder {
 public:
  using Carry = typename Types::Carry;

  explicit Adder(const Sums& sums)
      : sums_(sums),
        bands_(ceil_div(sums.inner, kBandColumns)),
        piece_length_(piece_length(sums, bands_)),
        pieces_(ceil_div(sums.length, piece_length_)) {}

  void run() const {
    std::vector<Carry> starts(pieces_ > 1 ? sums_.outer * pieces_ * sums_.inner : 0);
    if (pieces_ > 1) {
      for_each_patch([&](const Patch& patch) { sum(patch, &starts[patch.slot]); });
      for (int64_t column = 0; column < sums_.outer * sums_.inner; ++column) {
        Carry* start = &starts[column / sums_.inner * pieces_ * sums_.inner + column % sums_.inner];
        for (Carry before = 0, *end = start + pieces_ * sums_.inner; start != end; start += sums_.inner)
          before += std::exchange(*start, before);
      }
    }
    for_each_patch([&](const Patch& patch) {
      Carry running[kBandColumns];
      pieces_ > 1 ? std::copy_n(&starts[patch.slot], patch.columns, running)
                  : std::fill_n(running, patch.columns, 0);
      visit_flag(sums_.is_exclusive, [&](auto is_exclusive) { write<is_exclusive>(patch, running); });
    });
  }

 private:
  using In = typename Types::In;
  using Out = typename Types::Out;

  // A piece of a band of columns.
  struct Patch {
    const In* input;
    Out* output;
    int64_t length, columns, slot;
  };

  template <class Visit>
  void for_each_patch(Visit visit) const {
    parallel_each(
        sums_.outer * pieces_ * bands_, piece_length_ * min(sums_.inner, kBandColumns), [&](int64_t index) {
          const int64_t line = bands_ == 1 ? index : index / bands_,
                        column = (index - line * bands_) * kBandColumns;
          const int64_t outer = pieces_ == 1 ? line : line / pieces_,
                        begin = (line - outer * pieces_) * piece_length_;
          const int64_t start = (outer * sums_.length + begin) * sums_.inner + column;
          visit(Patch{static_cast<const In*>(sums_.input) + start, static_cast<Out*>(sums_.output) + start,
                      min(piece_length_, sums_.length - begin), min(kBandColumns, sums_.inner - column),
                      line * sums_.inner + column});
        });
  }

  void sum(Patch patch, Carry* totals) const {
    if (sums_.inner > 1) {
      for (int64_t i = 0; i < patch.length; ++i, patch.input += sums_.inner) {
        for (int64_t column = 0; column < patch.columns; ++column)
          totals[column] += Carry(patch.input[column]);
      }
      return;
    }
    constexpr int kLanes =
        16;  // Compilers will not reorder a float sum, so the vector lanes are written out.
    Carry lanes[kLanes] = {};
    int64_t i = 0;
    for (; i + kLanes <= patch.length; i += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += Carry(patch.input[i + lane]);
    }
    for (; i < patch.length; ++i) lanes[0] += Carry(patch.input[i]);
    for (const Carry lane : lanes) *totals += lane;
  }

  template <bool kIsExclusive>
  void write(Patch patch, Carry* running) const {
    const auto advance = [](Carry& sum, In element) {
      const Carry before = std::exchange(sum, sum + Carry(element));
      return Out(typename Types::Base(kIsExclusive ? before : sum));
    };
    if (sums_.inner == 1) {
      Carry sum = *running;
      for (int64_t i = 0; i < patch.length; ++i) patch.output[i] = advance(sum, patch.input[i]);
      return;
    }
    for (int64_t i = 0; i < patch.length; ++i, patch.input += sums_.inner, patch.output += sums_.inner) {
#pragma GCC ivdep
      for (int64_t column = 0; column < patch.columns; ++column)
        patch.output[column] = advance(running[column], patch.input[column]);
    }
  }

  const Sums& sums_;
  int64_t bands_, piece_length_, pieces_;
};

}  // namespace

void add_up(Context&, const Sums& sums) {
  visit_types(sums, [&]<class Types>(Types) { Adder<Types>(sums).run(); });
}

}  // namespace gpuops::scan
