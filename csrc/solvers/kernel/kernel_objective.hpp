// A smooth loss in feature space:
//
//   minimise  sum_i c_i loss(y_i, f_i + b) + a' K a / 2,  where f = K a.
//
// A point is (a, f, b), and a gradient is (0, a + slopes, sum of slopes). Their plain dot product
// is then the inner product of feature space, so Newton's method runs there unchanged, K is never
// inverted, and only the preconditioner multiplies by it.
//
// The preconditioner is of the Nystrom kind: the exact Hessian on the span of a few chosen rows,
// the landmarks, and the identity on the rest of feature space.
#pragma once

#include "../../gram/gram.hpp"
#include "../../losses/loss_sum.hpp"
#include "../cholesky.hpp"
#include "../objective.hpp"

namespace pylinclf {

// An orthonormal basis of the landmarks' span: phi(landmarks)' basis. `features` is K[:, landmarks]
// times `basis`, the coordinates of every row in it.
struct LandmarkBasis {
  Indices landmarks;
  const Design& basis;
  const Design& features;
};

class KernelObjective : public Objective {
 public:
  KernelObjective(Gram& gram, const Loss& loss, LandmarkBasis span, bool has_intercept, Team& team);

  // Coefficients are [row][output].
  Vector make_point(Values coef, Values intercepts);
  Values coef_of(Values point) const { return point.first(cells_); }
  Values intercepts_of(Values point) const { return point.subspan(2 * cells_); }

  double evaluate(Values point, std::span<double> gradient) override;
  void hessian_product(Values vector, std::span<double> out) override;
  Index prepare_preconditioner(Index last_products) override;
  void precondition(Values residual, std::span<double> out) override;
  void aim(Values direction) override;
  LinePoint along(double length) override;
  double duality_gap(double of_interest) override;

  // The objective as the last duality_gap found it. The running f drifts from K a by rounding.
  double fresh_value() const { return fresh_value_; }

 private:
  Values function_of(Values point) const { return point.subspan(cells_, cells_); }
  Vector scores_of(Values function, Values intercepts) const;
  void write_gradient(Values coef, Values slopes, std::span<double> out) const;
  Vector kernel_times(Values coef, Index outputs);

  Gram& gram_;
  const Loss& loss_;
  const LandmarkBasis span_;
  Team& team_;
  const Index cells_;  // rows times outputs
  const std::vector<Index> all_rows_;
  RowLossSum projected_;  // the loss on the landmark features, at our own scores
  Cholesky cholesky_;
  bool is_factored_ = false;

  Values point_;
  double value_ = 0, fresh_value_ = 0;
  Vector direction_scores_;
  LinePoint penalty_line_;
};

}  // namespace pylinclf
