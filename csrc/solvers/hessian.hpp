// The Cholesky factor of a penalised loss's Hessian, for linear and kernel solvers alike.
#pragma once

#include "../design/cholesky.hpp"
#include "../losses/loss_sum.hpp"

namespace pylinclf {

// Factors the data's Hessian, plus l2 on the weights' diagonal and at least `damping` on the rest.
bool factor_hessian(LossSum& data, double l2, double damping, Cholesky& cholesky, Team& team);

}  // namespace pylinclf
