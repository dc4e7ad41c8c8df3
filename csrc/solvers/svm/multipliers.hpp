// The primal side of a BoxQp. Each group's equality constraint has a Lagrange multiplier, and these
// give a machine its intercept, and a nu machine its margin or tube.
#pragma once

#include "gradient_audit.hpp"

namespace pylinclf {

// `violation` is the KKT violation of qp.beta.
PerGroup<double> find_multipliers(const BoxQp& qp, double violation, Control& control);

// Primal minus dual at these multipliers, at its worst within the gradient's errors. It also covers
// the error of the objective that is reported. `squared_norm` is beta' K beta.
double duality_gap(const BoxQp& qp, const GradientAudit& audit, PerGroup<double> multipliers,
                   double squared_norm);

}  // namespace pylinclf
