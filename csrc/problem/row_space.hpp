// With an L2 penalty, the optimal W is a combination of the rows of X. If X X' = U'U, then
//
//   W = X' inverse(U) V    gives    X W = U' V  and  ||W|| = ||V||.
//
// So n rows of any number of features pose the same problem as the n x n matrix U'.
#pragma once

#include "../design/blocked_pass.hpp"
#include "../design/cholesky.hpp"

namespace pylinclf {

class RowSpace {
 public:
  // The time of the reduction, in multiply-adds.
  static double cost(const Design& design);

  RowSpace(const Design& design, Team& team);

  // It is not if X X' overflows.
  bool is_usable() const { return !rows_.empty(); }
  Matrix rows() const { return dense_matrix(rows_.data(), side_, side_, side_, 1); }

  // From W to V and back, as coefficient tables. The intercepts stay as they are.
  Vector reduce(Values table) const;
  void expand(Values reduced, std::span<double> table) const;

 private:
  const Design& design_;
  Team& team_;
  const Index side_;
  Cholesky cholesky_;
  Vector rows_;
};

}  // namespace pylinclf
