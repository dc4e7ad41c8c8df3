// A survey is one threaded pass over the gradient of a BoxQp. It finds the KKT violation, and what
// shrinking and working set selection need to know.
#pragma once

#include "../../core/team.hpp"
#include "box_qp.hpp"

namespace pylinclf {

class Survey {
 public:
  Survey(const BoxQp& qp, Team& team) : qp_(qp), team_(team) {}

  // Returns the KKT violation among these ascending rows. The answers below are about them, and
  // hold until they or the variables change.
  double take(Indices rows);

  Indices rows() const { return rows_; }
  Index free_count() const { return totals_[0].free_count + totals_[1].free_count; }
  Violation violation(int group) const { return totals_[group].violation; }

  // Whether the k-th row cannot be part of a violating pair.
  bool is_settled(Index k) const {
    const Violation& ends = totals_[k >= split_].violation;
    return int{as_riser_[k] < ends.lowest_faller} & (as_faller_[k] > ends.highest_riser);
  }

  // Up to `count` of the worst violators, among rows that are not `taken`. Each end of each group
  // gets an equal share.
  std::vector<Index> worst_violators(Index count, std::span<const char> taken) const;

  // The rows that are free or want to leave their bound, and the one that wants to move most, of
  // those that are not `taken`.
  std::pair<std::vector<Index>, Index> movable_rows(std::span<const char> taken) const;

 private:
  struct Tally {
    Violation violation;
    Index free_count = 0;
    double free_gradient = 0;
    double checksum = 0;
  };

  Tally tally(Index begin, Index end);

  const BoxQp& qp_;
  Team& team_;
  Indices rows_;
  Vector as_riser_, as_faller_;  // the gradient, or the infinity that rules a row out
  Index split_ = 0;              // the number of rows in the first group
  PerGroup<Tally> totals_;
};

}  // namespace pylinclf
