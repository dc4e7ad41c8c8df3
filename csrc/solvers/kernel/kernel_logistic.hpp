// Kernel logistic regression (Zhu and Hastie, 2005), by Newton's method with preconditioned
// conjugate gradients:
//
//   minimise  sum_i c_i loss(y_i, f_i + b) + a' K a / 2,  where f = K a.
//
// The loss is the logistic loss for two classes, and softmax for more.
#pragma once

#include "../../core/report.hpp"
#include "kernel_objective.hpp"

namespace pylinclf {

struct KernelLogisticProblem {
  LabelledRows rows;
  bool has_intercept;
  LandmarkBasis span;
  StopRule rule;
  Index cache_bytes;
  bool starts_quick = false;  // see kernel_objective.hpp
};

// `coef` is a, as [row][output], and `intercepts` is b. Both are the start and the result.
Report train_kernel_logistic(TiledGram& gram, const KernelLogisticProblem& problem,
                             std::span<double> coef, std::span<double> intercepts, Team& team);

}  // namespace pylinclf
