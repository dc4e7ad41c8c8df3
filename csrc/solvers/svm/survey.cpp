#include "survey.hpp"

#include <cmath>

#include "leaders.hpp"

namespace pylinclf {
namespace {

// Some microseconds of work.
constexpr Index kTaskRows = 2048;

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

Violation Survey::take(Indices rows) {
  rows_ = rows;
  as_riser_.resize(rows.size());
  as_faller_.resize(rows.size());
  std::vector<Tally> tallies(ceil_div(rows.size(), kTaskRows));
  team_.run_ranges(rows.size(), kTaskRows, kScalarCost * rows.size(),
                   [&](Index begin, Index end) { tallies[begin / kTaskRows] = tally(begin, end); });
  total_ = {};
  for (const Tally& part : tallies) {
    total_.violation.include(part.violation);
    total_.free_count += part.free_count;
    total_.free_gradient += part.free_gradient;
    total_.checksum += part.checksum;
  }
  require(std::isfinite(total_.checksum),
          "the kernel values overflow: their magnitude is too large. Scale X, or lower gamma, "
          "degree or C");
  return total_.violation;
}

std::vector<Index> Survey::worst_violators(Index count, std::span<const char> taken) const {
  const auto leaders = [&](Values gradients, double sign, double other_end) {
    Leaders best(count / 2, sign * other_end);
    for (size_t k = 0; k < gradients.size(); ++k) {
      const double score = sign * gradients[k];
      if (best.would_take(score) && !taken[rows_[k]]) [[unlikely]] {
        best.take(score, rows_[k]);
      }
    }
    std::vector<Index> rows = best.rows();
    std::ranges::sort(rows);
    return rows;
  };
  std::vector<Index> risers, fallers, chosen;
  team_.run(2, kScalarCost * rows_.size(), [&](Index end) {
    if (end == 0) risers = leaders(as_riser_, 1, total_.violation.lowest_faller);
    if (end == 1) fallers = leaders(as_faller_, -1, total_.violation.highest_riser);
  });
  std::ranges::set_union(risers, fallers, std::back_inserter(chosen));
  return chosen;
}

std::pair<std::vector<Index>, Index> Survey::movable_rows() const {
  const double intercept = total_.free_gradient / total_.free_count;
  std::vector<Index> movable(rows_.size());
  Index count = 0, keenest = 0;
  double strongest = -kInfinity;
  for (size_t k = 0; k < rows_.size(); ++k) {
    const double pull = std::max(as_riser_[k] - intercept, intercept - as_faller_[k]);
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
