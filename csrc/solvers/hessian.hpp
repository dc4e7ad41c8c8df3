// The Cholesky factor of a penalised loss's Hessian, for linear and kernel solvers alike.
#pragma once

#include "../losses/loss_sum.hpp"
#include "cholesky.hpp"

namespace pylinclf {

// Factors the data's Hessian, plus l2 on the weights' diagonal and at least `damping` on the rest.
bool factor_hessian(LossSum& data, double l2, double damping, Cholesky& cholesky, Team& team);

}  // namespace pylinclf
