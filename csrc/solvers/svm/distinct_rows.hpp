// Rows that are equal, and have the same target, share one variable whose bound is the sum of
// theirs. That is the same problem with fewer kernel values. The first of them stands for all.
#pragma once

#include "../../core/team.hpp"
#include "../../gram/expression.hpp"
#include "../../problem/svm_problem.hpp"

namespace pylinclf {

class DistinctRows {
 public:
  // A row whose bound is zero is dropped. With no expression, no rows are known to be equal.
  DistinctRows(const Expression* expression, const SvmProblem& problem, Team& team);

  Indices rows() const { return firsts_; }

  // The total of value(row) over the rows that `first` stands for.
  double total(Index first, auto value) const {
    double sum = 0;
    for (Index row = first; row != kNone; row = next_[row]) sum += value(row);
    return sum;
  }
  double bound(Index first) const {
    return total(first, [&](Index row) { return bounds_[row]; });
  }

  // Calls write(row, its share of beta), with the bounds multiplied by `scale`. The rows are filled
  // one by one, which leaves the fewest support vectors and at most one that is free.
  void hand_back(Index first, double beta, bool is_at_bound, double scale, auto write) const {
    if (next_[first] == kNone) return void(write(first, beta));
    double left = is_at_bound ? kInfinity : std::abs(beta);
    for (Index row = first; row != kNone; row = next_[row]) {
      const double share = std::min(left, bounds_[row] * scale);
      write(row, beta < 0 ? 0 - share : share);
      left -= share;
    }
  }

 private:
  const Values bounds_;
  std::vector<Index> firsts_;
  std::vector<Index> next_;  // the next row that equals this one
};

}  // namespace pylinclf
