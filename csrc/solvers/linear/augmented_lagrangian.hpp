// The linear SVM by the augmented Lagrangian method, with semismooth Newton steps inside (Yan and
// Li, 2020):
//
//   minimise  penalty(w) + sum_i c_i max(0, 1 - y_i (w . x_i + b))
//
// Each round minimises a smoothed hinge by Newton's method, takes its slopes as the new
// multipliers, and then smooths less. The multipliers are the dual variables alpha. Unlike
// coordinate descent and SMO, it is not slowed by badly scaled features or by a huge C. With
// factors or bounds, the steps are proximal ones.
#pragma once

#include "linear_solver.hpp"

namespace pylinclf {

// The hinge's corner is smoothed over a width of 1 / sharpness.
inline constexpr double kFirstSharpness = 0.5;

// The rows' side of the method, which has a multiplier for each row. The loss is a hinge, or
// regression's tube, which is two of them.
class SmoothedHingeSum {
 public:
  virtual ~SmoothedHingeSum() = default;

  virtual LossSum& smoothed() = 0;
  // A sum whose slopes are the next multipliers.
  virtual LossSum& at_dual_point() = 0;
  virtual SharedRows* rows() { return nullptr; }  // if they are in memory
  // Where the smoothed sum was last evaluated, or at the start.
  virtual double unsmoothed_value() = 0;

  virtual void begin_round(double sharpness) = 0;
  // It may put a solution in the model's place, and then returns a lower bound on the objective.
  virtual std::optional<double> end_round(std::span<double> model) = 0;
};

// `objective` is that of the smoothed sum. The model must start within its bounds.
Report train_by_augmented_lagrangian(SmoothedHingeSum& hinge, L2Objective& objective,
                                     Penalty penalty, std::span<double> model, Monitor& monitor,
                                     Team& team);

}  // namespace pylinclf
