// Newton's system for one output, factored over the rows of X and not over its columns.
//
// The Hessian is l2 I + X' S^2 X, where S^2 holds the rows' curvatures. By the Woodbury identity
// (Golub and Van Loan, 2013), its inverse is
//
//   (I - X' S inverse(M) S X) / l2,  where M = l2 I + S X X' S.
//
// M has a row only for each row of X that has curvature, and all steps share X X', so X must be
// dense. The intercept is eliminated through its Schur complement.
#pragma once

#include "../../design/cholesky.hpp"
#include "../../losses/loss_sum.hpp"

namespace pylinclf {

class SharedRows;

class RowFactor {
 public:
  RowFactor(const RowLossSum& data, SharedRows& rows, double l2, Team& team)
      : data_(data), rows_(rows), l2_(l2), team_(team) {}

  // The intercept's curvature is raised to at least `damping`. Returns false if the identity would
  // cancel too many digits.
  bool factor(double damping);

  // vector = inverse(Hessian) vector
  void solve(std::span<double> vector) const;

 private:
  const RowLossSum& data_;
  SharedRows& rows_;
  const double l2_;
  Team& team_;

  std::vector<Index> curved_;  // the rows of M
  Vector roots_;               // of their curvatures
  Cholesky cholesky_;
  Vector solved_roots_;  // inverse(M) roots
  double schur_complement_ = 0;
};

}  // namespace pylinclf
