#include "survey.hpp"

#include <cmath>

#include "leaders.hpp"

namespace pylinclf {
namespace {

// Adding these to a gradient excludes a variable. A branch would often be mispredicted.
constexpr double kUnlessRiser[] = {-kInfinity, 0};
constexpr double kUnlessFaller[] = {kInfinity, 0};

}  // namespace

Survey::Tally Survey::tally(Index begin, Index end) {
  Tally found;
  for (Index k = begin; k < end; ++k) {
    const Index row = rows_[k];
    const double gradient = qp_.gradient[row];
    const bool may_rise = qp_.may_rise(row), may_fall = qp_.may_fall(row);
    const double as_riser = as_riser_[k] = gradient + kUnlessRiser[may_rise];
    const double as_faller = as_faller_[k] = gradient + kUnlessFaller[may_fall];
    found.violation.include({as_riser, as_faller});
    found.free_count += may_rise & may_fall;
    found.free_gradient += gradient * (may_rise & may_fall);
    found.checksum += gradient;
  }
  return found;
}

double Survey::take(Indices rows) {
  rows_ = rows;
  split_ = qp_.split_among(rows);
  as_riser_.resize(rows.size());
  as_faller_.resize(rows.size());
  std::vector<PerGroup<Tally>> tallies(ceil_div(rows.size(), kLightTaskRows));
  const double work = kScalarCost * rows.size();
  team_.run_ranges(rows.size(), kLightTaskRows, work, [&](Index begin, Index end) {
    const Index split = std::clamp(split_, begin, end);
    tallies[begin / kLightTaskRows] = {tally(begin, split), tally(split, end)};
  });
  totals_ = {};
  for (const PerGroup<Tally>& parts : tallies) {
    for (const int group : {0, 1}) {
      totals_[group].violation.include(parts[group].violation);
      totals_[group].free_count += parts[group].free_count;
      totals_[group].free_gradient += parts[group].free_gradient;
      totals_[group].checksum += parts[group].checksum;
    }
  }
  require_in_range(
      std::isfinite(totals_[0].checksum + totals_[1].checksum),
      "the kernel values overflow: their magnitude is too large. Scale X, lower gamma or "
      "degree, or regularise more");
  return worst_of({violation(0), violation(1)});
}

std::vector<Index> Survey::worst_violators(Index count, std::span<const char> taken) const {
  const int ends = 2 * qp_.groups();
  const auto leaders = [&](int group, Values gradients, double sign, double other_end) {
    Leaders best(count / ends, sign * other_end);
    const Index stop = group == 0 ? split_ : std::ssize(rows_);
    for (Index k = group == 0 ? 0 : split_; k < stop; ++k) {
      const double score = sign * gradients[k];
      if (best.would_take(score) && !taken[rows_[k]]) [[unlikely]] {
        best.take(score, rows_[k]);
      }
    }
    std::vector<Index> rows = best.rows();
    std::ranges::sort(rows);
    return rows;
  };
  PerGroup<std::vector<Index>> risers, fallers;
  team_.run(ends, kScalarCost * rows_.size(), [&](Index end) {
    const int group = end / 2;
    if (end % 2 == 0) risers[group] = leaders(group, as_riser_, 1, violation(group).lowest_faller);
    if (end % 2 == 1)
      fallers[group] = leaders(group, as_faller_, -1, violation(group).highest_riser);
  });
  std::vector<Index> chosen;
  for (const int group : {0, 1}) {
    std::ranges::set_union(risers[group], fallers[group], std::back_inserter(chosen));
  }
  return chosen;
}

std::pair<std::vector<Index>, Index> Survey::movable_rows(std::span<const char> taken) const {
  PerGroup<double> multipliers;
  for (const int group : {0, 1}) {
    const Tally& total = totals_[group];
    multipliers[group] =
        total.free_count > 0 ? total.free_gradient / total.free_count : total.violation.middle();
  }
  std::vector<Index> movable(rows_.size());
  Index count = 0, keenest = 0;
  double strongest = -kInfinity;
  for (Index k = 0; k < std::ssize(rows_); ++k) {
    const double multiplier = multipliers[k >= split_];
    const double pull = std::max(as_riser_[k] - multiplier, multiplier - as_faller_[k]) +
                        kUnlessRiser[!taken[rows_[k]]];
    movable[count] = rows_[k];
    count += pull >= 0;
    if (pull > strongest) [[unlikely]] {
      strongest = pull;
      keenest = rows_[k];
    }
  }
  movable.resize(count);
  return {std::move(movable), keenest};
}

}  // namespace pylinclf
