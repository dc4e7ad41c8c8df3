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
//
// A recomputation may leave out kernel values that are negligible. The Gram bounds their sum.
//
// Whenever all rows have been recomputed, beta and the gradient are kept as an anchor. A later
// recomputation then needs only the columns whose beta has changed, which on a path are few.
#pragma once

#include "../../gram/gram.hpp"
#include "box_qp.hpp"

namespace pylinclf {

class GradientAudit {
 public:
  // The gradient starts as that of beta = 0, and the caller notes the move to qp.beta.
  GradientAudit(BoxQp& qp, Gram& gram, Control& control);

  double largest_diagonal() const { return largest_length_ * largest_length_; }

  void note_move(Index row, double from, double to);
  void note_update() { ++updates_; }
  void note_scaling(double factor);
  // An indefinite kernel can have values far above its diagonal.
  void note_kernel_value(double magnitude);

  // The typical error of K beta when it is computed afresh, with kernel values of this precision.
  double noise_floor(Precision precision) const;
  // The same for the running gradient, which has taken no float32 errors from before the anchor.
  double running_noise(Precision precision) const;

  // Adds the errors of the work since the last call, all of which was in this precision. Every
  // row must be active. The functions below need this first.
  void bound_errors(Precision precision);

  double error(Index row) const { return errors_[row]; }
  double objective_error() const;
  // The violation at its worst within the errors.
  PerGroup<Violation> worst_case() const { return violation_within(1); }

  // Recomputes rows until the worst case is at most `tol` or, failing that, the running violation
  // itself, and until the objective's error is at most `tolerable_error`.
  // With `will_go_on`, it recomputes all rows if that is not much more work, to have an anchor.
  void settle_doubts(double tol, double tolerable_error, bool will_go_on);

  // Recomputes every row, which needs no bound_errors() before it. The result may be off by a small
  // share of `tol`.
  void recompute_all(double tol);
  // The kernel values that that takes.
  double values_to_recompute_all(double tol) const;

  // Recomputes the rows that could be part of a violating pair, if a sample of them has errors
  // above `harmless_error`. This only saves rounds: the test of convergence does not rely on it.
  void recompute_margin(double harmless_error);

 private:
  PerGroup<Violation> violation_within(double share_of_errors) const;
  std::vector<Index> rows_in_doubt(double tol, bool with_support) const;
  void clear_distant_rows(double tol);
  void add_single_errors();
  void add_double_errors();
  void restart_count();

  // The gradient at a beta, within `error` in every row.
  struct Anchor {
    Vector beta, gradient;
    double error = 0;
  };
  // The way to the present beta from zero, or from the anchor.
  struct Change {
    const Anchor* from;
    std::vector<Index> columns;
    Vector steps;           // for all variables
    double error;           // of a gradient that is computed this way
    double negligible = 0;  // kernel values up to this may be left out
  };
  Change shorter_change(double allowed_error) const;
  Change leaving_out(double negligible, Change change) const;
  Change change_within(double allowed_error) const;
  double values_for(Indices wanted, const Change& change) const;
  void recompute(Indices wanted, const Change& change);  // in ascending order

  BoxQp& qp_;
  Gram& gram_;
  Control& control_;
  Vector lengths_;  // |K[i, j]| <= lengths[i] lengths[j]
  double largest_length_ = 0;
  double weight_squares_ = 0;  // sum of (beta[i] * lengths[i])^2
  Vector errors_;
  Anchor anchor_;

  // Since the errors were last bounded:
  Vector last_beta_;
  Vector travelled_;  // the sum of each variable's |d|
  Index updates_ = 0;
};

}  // namespace pylinclf
