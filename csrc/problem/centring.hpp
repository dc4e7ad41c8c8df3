// With an unpenalised intercept, subtracting a point from every row changes only the intercept. A
// point near the middle of the rows makes the problem better conditioned.
#pragma once

#include "../core/matrix.hpp"

namespace pylinclf {

// A centre for the rows that have weight, or nothing if they are near enough to zero as they are.
// Of sparse columns, only those that every row stores can move without fill-in.
Vector find_centre(const Matrix& X, Values weights);

// Restates coefficient tables for X as those for X - centre, or the other way if `sign` is -1.
void move_to_centre(Values centre, std::span<double> tables, double sign = 1);

}  // namespace pylinclf
