// Knows how far SMO's running gradient may be from the float64 truth, and repairs it where that
// matters.
//
// The error in row i is proportional to sqrt(K[i, i]). After float32 work its size is measured, on
// a sample of rows. In float64 it is bounded from the distance that beta has travelled.
#pragma once

#include "gram/gram.hpp"
#include "solvers/svm/box_qp.hpp"

namespace pylinclf {

class GradientAudit {
 public:
  GradientAudit(BoxQp& qp, Gram& gram);

  double largest_diagonal() const { return largest_length_ * largest_length_; }

  void note_move(Index row, double from, double to);
  void note_scaling(double factor);

  // The error that evaluating K beta afresh would leave, with kernel values of this precision.
  double noise_floor(Precision precision) const;

  // Call these with every row active: the first after float32 work, the second after float64.
  void measure_errors();
  void bound_errors();

  // The violation at its worst within the errors.
  Violation worst_case() const;
  double error(Index row) const { return errors_[row]; }

  // Recomputes in float64 the rows that may be part of a violating pair. Returns whether any of
  // them was in doubt.
  bool repair_doubtful_rows();

  // Recomputes the support vectors' rows, if their errors could move the objective this far.
  void repair_objective(double tolerable_error);
  // Sets the gradient of `rows` from beta.
  void recompute(Indices rows, Precision precision);

 private:
  Vector fresh_gradient(Indices rows, Precision precision) const;

  BoxQp& qp_;
  Gram& gram_;
  Vector lengths_;  // sqrt(K[i, i])
  Vector errors_;
  double largest_length_ = 0;
  double weight_squares_ = 0;  // sum of (beta[i] * lengths[i])^2
  double travelled_ = 0;       // sum over moves of |change| * length, since errors were bounded
};

}  // namespace pylinclf
