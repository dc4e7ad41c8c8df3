// The argument checks that scan for NaN and infinity. core/checks.hpp has the others.
#pragma once

#include <cmath>

#include "../core/checks.hpp"
#include "dispatch.hpp"

namespace pylinclf {

inline void require_finite(Values values, Index size, const char* name) {
  require_size(values, size, name);
  if (!std::isfinite(simd::max_magnitude(values))) reject(name, "must be finite");
}

// A row's cost is the factor on its loss: C times its weight.
inline void require_costs(Values costs, Index rows) {
  require_finite(costs, rows, "C times the weights");
  for (const double cost : costs) require(cost >= 0, "weights must not be negative");
}

}  // namespace pylinclf
