// A = U'U for a small symmetric positive definite matrix.
#pragma once

#include "../core/team.hpp"

namespace pylinclf {

// The time to fill and factor a matrix of this side, in multiply-adds.
inline double cholesky_cost(double side) { return side * side * (side / 4 + kScalarCost); }

class Cholesky {
 public:
  // A zeroed size x size matrix, row-major, whose upper triangle the caller fills.
  std::span<double> reset(Index size);

  // Factors in place. A pivot under `smallest_pivot` times its diagonal entry is rounding noise
  // in a singular direction, and is raised to that floor; the factor is then of a nearby
  // positive definite matrix. Returns false if the matrix is clearly indefinite or not finite.
  bool factor(double smallest_pivot, Team& team);

  // x = inverse(A) x
  void solve(std::span<double> x) const {
    solve_transposed_factor(x);
    solve_factor(x);
  }
  void solve_transposed_factor(std::span<double> x) const;  // x = inverse(U') x
  void solve_factor(std::span<double> x) const;             // x = inverse(U) x

  // Deletes a row and its column from A, in quadratic time.
  void remove(Index index);

  Index size() const { return size_; }
  // Of U. Entries left of the diagonal may have any value.
  const double* row(Index i) const { return &upper_[i * stride_]; }

 private:
  double* row(Index i) { return &upper_[i * stride_]; }

  Vector upper_;
  Index size_ = 0;
  Index stride_ = 0;
};

}  // namespace pylinclf
