// A penalty's factors and bounds, as Python holds them.
#pragma once

#include "../losses/penalty.hpp"
#include "common.hpp"

namespace pylinclf::bindings {

// From a row of factors, one of lower bounds and one of upper bounds.
inline std::vector<FeaturePenalty> feature_penalties(const Doubles& table) {
  const Values values = view(table, "features", {3, kAnySize});
  const size_t count = values.size() / 3;
  std::vector<FeaturePenalty> features(count);
  for (size_t j = 0; j < count; ++j)
    features[j] = {values[j], {values[count + j], values[2 * count + j]}};
  return features;
}

}  // namespace pylinclf::bindings
