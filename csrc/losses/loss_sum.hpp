// The data's part of a linear objective: the sum over rows of loss(x W + b).
//
// Every result is model-sized and adds up over rows, so the rows may just as well be spread over
// a cluster: see solvers/linear/remote_loss_sum.hpp.
#pragma once

#include "../design/design.hpp"
#include "loss.hpp"

namespace pylinclf {

// Rough times, in dense multiply-adds.
struct PassCosts {
  double hessian_product;
  double hessian;
};

// Those of rows that are in memory.
PassCosts pass_costs(const Design& design, Index outputs);

class LossSum {
 public:
  explicit LossSum(ModelShape model_shape) : shape(model_shape) {}
  virtual ~LossSum() = default;

  virtual PassCosts costs() const = 0;

  // Returns the value, and sets the point that all the other calls refer to.
  virtual double evaluate(Values model, std::span<double> gradient) = 0;

  virtual void hessian_product(Values vector, std::span<double> out) = 0;
  virtual void hessian_diagonal(std::span<double> out) = 0;
  // Adds to the upper triangle of a square matrix.
  virtual void add_hessian(std::span<double> upper) = 0;
  // Such a square for some coordinates, which must rise. It is empty if a solver would do better
  // without, as by products or on the rows themselves.
  virtual Vector hessian_on(Indices /*set*/) { return {}; }

  // A line search: aim() sets the direction, and along() evaluates at a step length.
  virtual void aim(Values direction) = 0;
  virtual LinePoint along(double length) = 0;

  // The dual point is the rows' slopes, scaled by one factor for each class. dual_sums() returns
  // the loss's share of the dual objective, and sets `correlation` to X' times that point. For an
  // L1 penalty it may be empty.
  virtual Vector class_flows() = 0;
  virtual double dual_sums(Values factors, std::span<double> correlation) = 0;

  const ModelShape shape;
};

// Rows that are in memory.
class RowLossSum : public LossSum {
 public:
  RowLossSum(const Design& rows, const Loss& row_loss, bool has_intercept, Team& team);

  PassCosts costs() const override { return pass_costs(design, shape.outputs); }
  double evaluate(Values model, std::span<double> gradient) override;
  void hessian_product(Values vector, std::span<double> out) override;
  void hessian_diagonal(std::span<double> out) override;
  void add_hessian(std::span<double> upper) override;
  void aim(Values direction) override;
  LinePoint along(double length) override;
  Vector class_flows() override { return loss.class_flows(slopes); }
  double dual_sums(Values factors, std::span<double> correlation) override;

  // Sets the point as evaluate() does, without the gradient.
  void move_to(Values model);

  const Design& design;
  const Loss& loss;
  Vector scores, slopes, curvatures;  // [row][output]; dual solvers set the slopes themselves

 private:
  Team& team_;
  Vector direction_scores_;
};

}  // namespace pylinclf
