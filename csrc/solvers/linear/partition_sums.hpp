// A worker's end of a linear fit on a cluster: one partition's share of the sums over all rows.
#pragma once

#include <map>
#include <string>

#include "../../losses/loss_sum.hpp"

namespace pylinclf {

// All that one pass is to find. It has a "model", and any of these, whose answers are joined in
// this order:
//
//   name        argument                answer
//   gradient                            the value, that before smoothing, the class flows, and the
//                                       gradient
//   hessian     rising coordinates      the upper triangle on those, row by row
//   diagonal                            the Hessian's diagonal
//   product     a vector                the Hessian times it
//   lengths     step lengths            a LinePoint for each, along the question's "direction"
//   dual_value  a factor for each class the loss's share of the dual objective
//   dual_sums   the same                that, and X' times the dual point
//
// A hinge or a tube is smoothed as in the augmented Lagrangian. Its multipliers are not kept, but
// replayed: "rounds" holds the model at which each past round ended, and "sharpness" holds that of
// each round and then the present one.
using Question = std::map<std::string, Vector>;

// It keeps nothing between calls, so any task can be run again on another worker.
Vector partition_sums(const Design& design, LossKind kind, Targets targets, bool has_intercept,
                      const Question& question, Team& team);

}  // namespace pylinclf
