// An active-set Newton method on the free variables of a BoxQp, for when SMO converges slowly.
//
// With the other variables fixed, the step d to the optimum solves K d = g - b, with sum(d) = 0 and
// one multiplier b in each group. We move along d until a variable reaches its bound, drop that
// variable, and solve again. If K is singular, d has no curvature and the move acts as a simplex
// pivot, so a huge C needs no more steps.
#pragma once

#include "../../core/team.hpp"
#include "box_qp.hpp"

namespace pylinclf {

// `kernel` is K among the variables of `qp`, all free, and has relative errors of `rounding`.
// Changes qp.beta alone, and drops at most `max_drops` variables.
void step_free_variables(BoxQp& qp, Values kernel, double rounding, Index max_drops, Team& team);

}  // namespace pylinclf
