// A smooth loss with an L2 penalty, or none:  loss_sum(W, b) + l2 ||W||^2 / 2.
#pragma once

#include "../../design/cholesky.hpp"
#include "../../losses/penalty.hpp"
#include "../objective.hpp"
#include "block_preconditioner.hpp"
#include "row_factor.hpp"

namespace pylinclf {

// The side of the largest dense Hessian that we form: 50 MB.
constexpr Index kLargestHessian = 2500;

// How many Hessian products take as long as forming and factoring a Hessian of this side. It is
// infinite if that is too large.
double products_per_factorisation(PassCosts costs, Index size);

// Whether it is best to factor the Hessian at every step.
bool prefers_direct_solves(PassCosts costs, Index size);

class L2Objective : public Objective {
 public:
  // With `by_rows`, each step is a direct solve by that, for as long as it is accurate.
  L2Objective(LossSum& data, double l2, Team& team, std::optional<RowFactor> by_rows = {});

  double evaluate(Values point, std::span<double> gradient) override;
  void hessian_product(Values vector, std::span<double> out) override;
  Index prepare_preconditioner(Index last_products) override;
  void precondition(Values residual, std::span<double> out) override;
  void aim(Values direction) override;
  LinePoint along(double length) override;
  bool has_costly_line() const override { return true; }
  double duality_gap(double of_interest) override;

  bool is_penalised() const { return l2_ > 0; }
  // About the duality gap, from the gradient alone. An intercept counts as able to move by one.
  double gradient_gap() const { return estimated_gap_ + intercept_slope_; }

 private:
  bool factor_blocks();
  Values weights_of(Values model) const { return model.first(data_.shape.weight_count()); }

  LossSum& data_;
  const double l2_;
  Team& team_;
  const double products_per_factorisation_;
  bool is_direct_;

  Values point_;
  double value_ = 0, estimated_gap_ = 0, intercept_slope_ = 0;
  LinePoint penalty_line_;  // at length zero

  std::optional<RowFactor> by_rows_;
  Cholesky cholesky_;
  bool is_factored_ = false;
  const double products_per_blocks_;
  BlockPreconditioner blocks_;
  bool has_blocks_ = false;
  Index products_since_blocks_ = 0;
  Vector diagonal_;
  double product_damping_ = 0;  // of the intercepts
  Index products_since_factoring_ = 0;
  Index product_limit_ = 200;  // low at first, when a rough direction is as good as any
};

}  // namespace pylinclf
