// Minimises a quadratic model of the loss, plus the penalty, by Hessian products alone:
//
//   minimise over v  g'(v - w) + (v - w)' H (v - w) / 2 + penalty(v)
//
// It is for a working set whose own Hessian is too large, when the rows are not in memory. Each
// round is a step of the projected Newton method (Bertsekas, 1982). Every weight stays on one piece
// of the penalty. Those that the Hessian's diagonal would take to its end go there, and conjugate
// gradients move the others.
#pragma once

#include "../../losses/penalty.hpp"

namespace pylinclf {

// `penalties` and `values` are the set's, the second as start and as result. `gradient` is that of
// the whole model. It aims to bring the violation of optimality down to a tenth, or to
// `most_reduction` if less.
void descend_by_products(LossSum& data, std::span<const WeightPenalty> penalties, Indices set,
                         Values gradient, double most_reduction, Vector& values);

}  // namespace pylinclf
