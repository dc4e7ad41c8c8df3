// A smooth loss in feature space:
//
//   minimise  sum_i c_i loss(y_i, f_i + b) + a' K a / 2,  where f = K a.
//
// A point is (a, f, b), and a gradient is (0, a + slopes, sum of slopes). Their plain dot product
// is then the inner product of feature space, so Newton's method runs there unchanged, K is never
// inverted, and only the preconditioner multiplies by it.
//
// The preconditioner is of the Nystrom kind (Williams and Seeger, 2001): the exact Hessian on the
// span of a few chosen rows, the landmarks, and the identity on the rest of feature space.
//
// A large problem takes quick steps: those of nonlinear conjugate gradients, each with one rough
// product. f then drifts from K a. Near the optimum, the exact product that the duality gap needs
// also repairs f, and the last steps are too small for their errors to show. If quick steps get
// stuck, Newton steps with exact products take over.
#pragma once

#include "../../design/cholesky.hpp"
#include "../../gram/repeated_product.hpp"
#include "../../losses/loss_sum.hpp"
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
  KernelObjective(TiledGram& gram, RepeatedProduct& product, const Loss& loss, LandmarkBasis span,
                  bool has_intercept, bool is_quick, Team& team);

  // Coefficients are [row][output].
  Vector make_point(Values coef, Values intercepts);
  Values coef_of(Values point) const { return point.first(cells_); }
  Values intercepts_of(Values point) const { return point.subspan(2 * cells_); }

  double evaluate(Values point, std::span<double> gradient) override;
  void hessian_product(Values vector, std::span<double> out) override;
  Index prepare_preconditioner(Index last_products) override;
  void precondition(Values residual, std::span<double> out) override;
  bool has_costly_preconditioner() const override { return is_quick_; }
  void aim(Values direction) override;
  LinePoint along(double length) override;
  double duality_gap(double of_interest) override;
  bool repair(std::span<double> point) override;

  // The objective as the last duality_gap found it. The running f drifts from K a by rounding.
  double fresh_value() const { return fresh_value_; }

 private:
  Values function_of(Values point) const { return point.subspan(cells_, cells_); }
  Vector scores_of(Values function, Values intercepts) const;
  void write_gradient(Values coef, Values slopes, std::span<double> out) const;
  double exact_gap();
  // Quick steps may go this long without halving the gap.
  static constexpr Index kQuickPatience = 30;
  bool is_stuck() const { return is_quick_ && idle_steps_ >= kQuickPatience; }

  // A vector of feature space, split along the landmarks' span.
  struct Split {
    Vector coef;                         // as given
    Vector others, function;             // its coefficients on the other rows, and K times those
    Vector whole_within, others_within;  // coordinates in the span
  };
  const Split& split(Values coef);

  TiledGram& gram_;
  RepeatedProduct& product_;
  const Loss& loss_;
  const LandmarkBasis span_;
  Team& team_;
  const Index cells_;  // rows times outputs
  const ModelShape span_shape_;
  RowLossSum projected_;  // the loss on the landmark features, at our own scores
  bool is_quick_;
  Cholesky cholesky_;
  bool is_factored_ = false;
  Vector factored_diagonal_;
  Split last_split_;

  Values point_, gradient_;
  double value_ = 0, fresh_value_ = 0;
  Vector fresh_function_;  // K a, until repair() has taken it
  double best_estimate_ = kInfinity, last_value_ = kInfinity;
  Index idle_steps_ = 0, repairs_ = 0;
  Vector direction_scores_;
  LinePoint penalty_line_;
};

}  // namespace pylinclf
