// What both operators do with one row on either backend: find what is kept, then write it or draw from it.
//
// A `Row` provides the reads. On a GPU, all threads that share the row run this code together, and all take
// the same branches, since each read gives all of them its result.
#pragma once

#include "sampling/api.h"
#include "sampling/search.h"

namespace gpuops::sampling {

enum Parameter { kK, kP, kTemperature, kUniform, kParameters };

// A call of either operator. `sample` has no output, and `top_k_top_p` has no tokens.
struct Task {
  StridedRows rows;
  Numbers parameters[kParameters];
  int64_t* tokens;
  void* output;

  Task(const StridedRows& rows, const Filter& filter, const Draw& draw, void* output)
      : rows(rows),
        parameters{filter.k, filter.p, draw.temperature, draw.uniform},
        tokens(draw.tokens),
        output(output) {}

  // A k that is not given is 0, and any other parameter 1. A double holds every k that is below the length.
  GPUOPS_HD double parameter(int which, int64_t row) const {
    return parameters[which].data ? parameters[which].at<double>(row) : which != kK;
  }
};

// The parameters of one row.
using Settings = double[kParameters];

// Weighs 1 for each token that ties with a logit.
template <class Logit>
struct Ties {
  Logit logit;

  template <class Position>
  GPUOPS_HD uint32_t operator()(Logit other, Position) const {
    return (other == logit) | ((other != other) & (logit != logit));
  }
};

// Says of each token whether it is kept. Ties with the boundary are kept up to the position `last`.
template <class Logit, class Position>
class Cutoff {
 public:
  GPUOPS_HD Cutoff(Logit boundary, Position last) : boundary_(boundary), below_(boundary), last_(last) {
    if (boundary != boundary) below_ = kInfinity<Logit>;
    if (boundary > -kInfinity<Logit>) below_ = next_below(boundary);
  }

  GPUOPS_HD bool keeps(Logit logit, Position position) const {
    const bool is_early = position <= last_;
    const bool is_above = !(logit <= (is_early ? below_ : boundary_));
    return is_above & (is_early | (boundary_ == boundary_));
  }

  GPUOPS_HD bool changes_within(Position first, int count) const {
    return first <= last_ && last_ < first + count - 1;
  }

  // Returns the same for 32-bit positions that count from `first`, which vectorise better.
  Cutoff<Logit, int> from(Position first) const {
    return {boundary_, int(clamp(last_ - first, -1, INT32_MAX))};
  }

 private:
  Logit boundary_, below_;
  Position last_;
};

template <class Row, class Logit = typename Row::Logit, class Position = typename Row::Position>
class RowTask {
 public:
  // The settings are first read after the first read of the row.
  GPUOPS_HD RowTask(Row& row, const Settings& settings)
      : row_(row),
        settings_(settings),
        extremes_(row.extremes()),
        mass_(extremes_.high, settings[kTemperature], k()) {}

  // Stores the token that it draws, or else the filtered row.
  GPUOPS_HD void run(bool draws) {
    if (extremes_.high != -kInfinity<Logit>) {
      find_boundary(draws);
    } else if (draws) {
      return row_.store_first_position();
    }

    // Tokens that tie all have the same mass. So if only ties are kept, a draw just counts them.
    const bool draws_a_tie = draws && keeps_only_ties();
    Position last = std::numeric_limits<Position>::max();
    if (draws_a_tie || kept_.kept_ties < kept_.ties) {
      last = row_.locate(
          Ties<Logit>{kept_.logit},
          [&](uint64_t) -> uint64_t {
            return draws_a_tie ? weight_exceeding(settings_[kUniform], kept_.kept_ties) : kept_.kept_ties;
          },
          draws_a_tie || !draws);
    }
    const Cutoff<Logit, Position> cutoff(kept_.logit, last);
    if (!draws) return row_.write(cutoff);
    if (!draws_a_tie) {
      last = row_.locate(
          [cutoff, mass = mass_](Logit logit, Position position) {
            return mass(cutoff.keeps(logit, position) ? logit : -kInfinity<Logit>);
          },
          [&](uint64_t total) { return weight_exceeding(settings_[kUniform], total); }, true);
    }
    row_.store_position(last);
  }

 private:
  // Returns the number of tokens that top-k keeps, from 1 to the length.
  GPUOPS_HD int64_t k() const {
    if (!(settings_[kTemperature] > 0)) return 1;
    return settings_[kK] >= 1 ? int64_t(min(settings_[kK], double(row_.length()))) : row_.length();
  }

  GPUOPS_HD bool keeps_only_ties() const { return Ties<Logit>{extremes_.high}(kept_.logit, 0); }

  // If so few floats lie between the extremes, the copies of the greatest probably fill the top k.
  GPUOPS_HD bool has_few_values(int64_t k) const {
    return float(Keys<Logit>::of(extremes_.low) - Keys<Logit>::of(extremes_.high)) * k < row_.length();
  }

  GPUOPS_HD void find_boundary(bool draws) {
    const bool weighs = draws || settings_[kP] < 1;
    apply_k(weighs);
    if (!weighs) return;
    if (keeps_only_ties()) {
      if (settings_[kP] < 1) kept_.kept_ties = weight_reaching(settings_[kP], kept_.kept_ties);
      return;
    }
    if (!mass_.is_fine_enough_for(k())) refine_mass();
    if (settings_[kP] < 1) apply_p();
  }

  GPUOPS_HD void apply_k(bool weighs) {
    const int64_t k = this->k();
    const Logit greatest = extremes_.high;
    if (k == 1) {
      // An overstated number of ties only makes `run` look for the first.
      kept_ = {greatest, 1, row_.length()};
      return;
    }
    int64_t nans = 0;  // No bin counts them, so a guess that overlooked them would miss again and again.
    // A greatest logit that is not finite shares all the mass with its ties, and leaves none for the others.
    if (!is_finite(greatest) || has_few_values(k)) {
      const int64_t ties = row_.weigh(Ties<Logit>{greatest});
      if ((weighs && !is_finite(greatest)) || k <= ties || extremes_.is_one_value()) {
        kept_ = {greatest, min(k, ties), ties};
        return;
      }
      if (greatest != greatest) nans = ties;
    }
    if (k == row_.length()) return;
    const CountQuota<Logit> quota{k};
    const Interval<Logit> numbers{extremes_.low, greatest == greatest ? greatest : kInfinity<Logit>};
    kept_ = boundary_at(search(row_, numbers, quota, has_all_kept_, nans), quota);
  }

  GPUOPS_HD void refine_mass() {
    const uint64_t above = row_.weigh([mass = mass_, floor = kept_.logit](Logit logit, Position) {
      return mass(logit > floor ? logit : -kInfinity<Logit>);
    });
    mass_.refine(above + kept_.kept_ties * mass_(kept_.logit), k());
  }

  // After a small k, the candidates hold all that is left, and the row need not be read again.
  GPUOPS_HD void apply_p() {
    const MassQuota<Logit> quota{mass_, settings_[kP], kept_};
    const Interval<Logit> range{max(max(extremes_.low, mass_.lightest()), next_above(kept_.logit)),
                                extremes_.high};
    const auto aim = [&](uint64_t total) { return quota.target(total); };
    kept_ = boundary_at(
        has_all_kept_ ? row_.search_candidates(range, quota, aim) : search(row_, range, quota, has_all_kept_),
        quota);
  }

  Row& row_;
  const Settings& settings_;
  Interval<Logit> extremes_;  // The least logit above -inf, and the greatest, which may be NaN.
  Mass<Logit> mass_;
  Boundary<Logit> kept_;
  bool has_all_kept_ = false;
};

}  // namespace gpuops::sampling
