// Newton steps on the free variables of a BoxQp, for when SMO's pairs zigzag.
//
// With the other variables fixed, the optimum solves K d = g - b, sum(d) = 0. We walk towards it,
// drop each variable that meets its bound on the way, and aim again. Where K is singular, d points
// along a flat direction and the walk acts as a simplex pivot, so a huge C costs no more steps.
#pragma once

#include "../../core/team.hpp"
#include "box_qp.hpp"

namespace pylinclf {

// `kernel` is K among the variables of `qp`, all free, and has relative errors of `rounding`.
// Changes qp.beta alone, and drops at most `max_drops` variables.
void step_free_variables(BoxQp& qp, Values kernel, double rounding, Index max_drops, Team& team);

}  // namespace pylinclf
