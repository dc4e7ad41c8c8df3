#include "hessian.hpp"

namespace pylinclf {

bool factor_hessian(LossSum& data, double l2, double damping, Cholesky& cholesky, Team& team) {
  // Relative to the diagonal: keeps rounding noise in a singular direction from becoming a step.
  constexpr double kRidge = 1e-14;
  const Index size = data.shape.size(), weights = data.shape.weight_count();
  const std::span<double> upper = cholesky.reset(size);
  data.add_hessian(upper);
  for (Index i = 0; i < size; ++i) {
    double* row = &upper[i * size];
    if (!data.shape.has_intercept) std::fill(row + weights, row + size, 0);
    row[i] += kRidge * row[i] + (i < weights ? l2 : std::max(damping - row[i], 0.0));
  }
  return cholesky.factor(kRidge, team);
}

}  // namespace pylinclf
