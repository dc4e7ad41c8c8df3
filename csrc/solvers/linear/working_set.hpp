// The coordinates that a proximal step may move.
#pragma once

#include "../../losses/penalty.hpp"

namespace pylinclf {

// A slope above this share of what would move its weight may yet be pushed over by others' steps.
inline constexpr double kNearlyViolating = 0.8;

// The nonzero weights and the intercepts, and the zero weights that would violate optimality most
// if their slopes were `boost` times as large. `room` multiplies the usual limit on those.
std::vector<Index> working_set(ModelShape shape, Penalty penalty, double boost, Values model,
                               Values gradient, Index room = 1);

double largest_violation(ModelShape shape, Penalty penalty, Values model, Values gradient);

}  // namespace pylinclf
