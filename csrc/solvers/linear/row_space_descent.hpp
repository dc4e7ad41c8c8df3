// Nonlinear conjugate gradients (Polak and Ribiere, 1969) on a smooth loss of one output, where the
// weights are a combination w = X' a of the rows:
//
//   minimise  sum_i c_i loss(y_i, (K a)_i + b) + a' K a / 2,  with K = X X'.
//
// Inner products are those of the weights, so it takes the steps that it would take on w (Chapelle,
// 2007). Each needs one product with K. The caller makes that, and so can share it among problems.
// Line searches need no product, and they keep the intercept at its optimum.
#pragma once

#include "../../losses/loss.hpp"

namespace pylinclf {

class RowSpaceDescent {
 public:
  RowSpaceDescent(const Loss& loss, bool has_intercept);

  // After the loss's costs have changed: goes to the best point that the last solutions suggest.
  void follow_path();

  // The weights' gradient is X' times this. step() takes its product with K.
  Vector gradient() const;
  void step(Values gradient, Values product);

  // Replaces the running K a by a fresh one.
  void refresh(Values product);
  // Sets feasible slopes, and returns the loss's share of the dual objective there.
  double dual_point(Vector& slopes) const;

  Values combination() const { return point_.rows; }
  double intercept() const { return intercept_; }
  double loss() const { return loss_value_; }
  double value() const;

 private:
  struct Combination {
    Vector rows, scores;  // a, and K a

    void add(double factor, const Combination& other);
  };

  void evaluate(const Combination& direction, double length, double intercept);
  void search(const Combination& direction);

  const Loss& loss_;
  const bool has_intercept_;
  Combination point_, last_solution_, direction_;
  double intercept_ = 0;
  Vector last_gradient_;
  double last_square_ = 0;

  // The loss, where it was last evaluated.
  double loss_value_ = 0;
  Vector scores_, slopes_, curvatures_;
};

}  // namespace pylinclf
