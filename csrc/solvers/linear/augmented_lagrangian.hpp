// The linear SVM by the augmented Lagrangian method, with semismooth Newton steps inside:
//
//   minimise  ||w||^2 / 2 + sum_i c_i max(0, 1 - y_i (w . x_i + b))
//
// Each round minimises a smoothed hinge by Newton's method, takes its slopes as the new
// multipliers, and then smooths less. The multipliers are the dual variables alpha. Unlike
// coordinate descent and SMO, it is not slowed by badly scaled features or by a huge C.
#pragma once

#include "../../core/report.hpp"
#include "../../losses/loss_sum.hpp"

namespace pylinclf {

// `hinge` holds the plain loss: a hinge, or regression's tube, which is two of them. Its slopes,
// -y alpha, are the start and the result.
Report solve_by_augmented_lagrangian(RowLossSum& hinge, std::span<double> model, Monitor& monitor,
                                     Team& team);

}  // namespace pylinclf
