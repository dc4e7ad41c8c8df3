#include "targets.hpp"

#include <algorithm>

namespace pylinclf {

void LabelSets::check(Index row_count) const {
  require_indices(rows, row_count, "the labels' rows");
  require_indices(starts, std::ssize(rows) + 1, "the labels' starts");
  require(std::ranges::is_sorted(starts), "the labels' starts must rise");
  require_costs(class_factors, 2 * count());
}

Targets LabelSets::targets(Index label, Values costs, Arrays& arrays) const {
  arrays.labels.assign(costs.size(), 0);
  for (Index k = starts[label]; k < starts[label + 1]; ++k) arrays.labels[rows[k]] = 1;
  const Values factors = class_factors.subspan(2 * label, 2);
  if (factors[0] == 1 && factors[1] == 1) return {arrays.labels, costs, 2, 1};
  arrays.costs.resize(costs.size());
  for (size_t i = 0; i < costs.size(); ++i) arrays.costs[i] = costs[i] * factors[arrays.labels[i]];
  return {arrays.labels, arrays.costs, 2, 1};
}

}  // namespace pylinclf
