// A survey is one threaded pass over the gradient of a BoxQp. It finds the KKT violation, and what
// shrinking and working set selection need to know.
#pragma once

#include "../../core/team.hpp"
#include "box_qp.hpp"

namespace pylinclf {

class Survey {
 public:
  Survey(const BoxQp& qp, Team& team) : qp_(qp), team_(team) {}

  // The answers below are about these rows, and hold until they or the variables change.
  Violation take(Indices rows);

  Indices rows() const { return rows_; }
  Index free_count() const { return total_.free_count; }

  // Whether the k-th row cannot be part of a violating pair.
  bool is_settled(Index k) const {
    return int{as_riser_[k] < total_.violation.lowest_faller} &
           (as_faller_[k] > total_.violation.highest_riser);
  }

  // Up to `count` of the worst violators, half from each end, among rows that are not `taken`.
  std::vector<Index> worst_violators(Index count, std::span<const char> taken) const;

  // The rows that are free or want to leave their bound, and the one that wants to move most.
  // Some variable must be free.
  std::pair<std::vector<Index>, Index> movable_rows() const;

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
  Tally total_;
};

}  // namespace pylinclf
