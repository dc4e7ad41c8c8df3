// Bounds how far SMO's running gradient can be from one computed afresh in float64, and recomputes
// the rows whose error could change whether the fit has converged.
//
// Between two audits the gradient takes updates g -= K d, and the steps d add up to D. With s and r
// as in gram/rounding.hpp, the error of row i then grows by at most the sum of three terms.
//
// From float32 kernel values. Each always has the same error, so opposite steps cancel:
//   sum_j |D_j| s_i s_j (exp(r_i + r_j) - 1)
//
// From float32 products:
//   product_rounding s_i exp(r_i) (sum over steps and j of |d_j| s_j exp(r_j))
//
// From float64 sums:
//   2^-53 (magnitude of all products' terms * most additions of one term + |g_i| * updates)
#pragma once

#include "../../gram/gram.hpp"
#include "box_qp.hpp"

namespace pylinclf {

class GradientAudit {
 public:
  // The gradient starts as that of beta = 0, and the caller notes the move to qp.beta.
  GradientAudit(BoxQp& qp, Gram& gram);

  double largest_diagonal() const { return largest_length_ * largest_length_; }

  void note_move(Index row, double from, double to);
  void note_update() { ++updates_; }
  void note_scaling(double factor);
  // An indefinite kernel can have values far above its diagonal.
  void note_kernel_value(double magnitude);

  // The typical error of K beta when it is computed afresh, with kernel values of this precision.
  double noise_floor(Precision precision) const;

  // Adds the errors of the work since the last call, all of which was in this precision. Every
  // row must be active. The functions below need this first.
  void bound_errors(Precision precision);

  double error(Index row) const { return errors_[row]; }
  double objective_error() const;
  // The violation at its worst within the errors.
  PerGroup<Violation> worst_case() const { return violation_within(1); }

  // Recomputes rows until the worst case is at most `tol` or, failing that, the running violation
  // itself, and until the objective's error is at most `tolerable_error`.
  void settle_doubts(double tol, double tolerable_error);

  // Recomputes the rows that could be part of a violating pair, if a sample of them has errors
  // above `harmless_error`. This only saves rounds: the test of convergence does not rely on it.
  void recompute_margin(double harmless_error);

 private:
  PerGroup<Violation> violation_within(double share_of_errors) const;
  void add_single_errors();
  void add_double_errors();
  void recompute(Indices wanted);  // in ascending order

  BoxQp& qp_;
  Gram& gram_;
  Vector lengths_;  // |K[i, j]| <= lengths[i] lengths[j]
  double largest_length_ = 0;
  double weight_squares_ = 0;  // sum of (beta[i] * lengths[i])^2
  Vector errors_;

  // Since the errors were last bounded:
  Vector last_beta_;
  Vector travelled_;  // the sum of each variable's |d|
  Index updates_ = 0;
};

}  // namespace pylinclf
