// A regression in the units that the linear solvers work best in.
//
// With y = centre + spread y', the model is (w, b) = spread (w', b') + (0, centre). The objective
// is spread^2 times that for y' and epsilon / spread, in which a plain tube's C, l1 and the
// bounds are divided by the spread.
#pragma once

#include "../core/common.hpp"

namespace pylinclf {

struct TargetUnits {
  // From medians, which outliers do not move. The spread is a power of two, which rounds nothing.
  static TargetUnits of(Vector targets, bool has_intercept) {
    if (targets.empty()) return {};
    const double centre = has_intercept ? median(targets) : 0;
    std::erase(targets, centre);
    for (double& target : targets) target = std::abs(target - centre);
    return {centre, targets.empty() ? 2 : std::ldexp(2, std::ilogb(median(std::move(targets))))};
  }

  // Both take tables of one output, each `width` long.
  void reduce(std::span<double> tables, size_t width) const {
    for (size_t k = width - 1; k < tables.size(); k += width) tables[k] -= centre;
    for (double& value : tables) value /= spread;
  }
  void expand(std::span<double> tables, size_t width) const {
    for (double& value : tables) value *= spread;
    for (size_t k = width - 1; k < tables.size(); k += width) tables[k] += centre;
  }

  double centre = 0, spread = 1;
};

}  // namespace pylinclf
