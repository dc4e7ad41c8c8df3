// With its weights fixed, the hinge loss is piecewise linear in the intercept b:
//
//   sum_i c_i max(0, y_i (kink_i - b)),  where kink_i = y_i - w . x_i.
//
// If the slopes of the two classes cancel between two kinks, every b there is optimal. LIBSVM then
// takes the midpoint, and so do we: an end can put a whole class on the wrong side.
#pragma once

#include <optional>

#include "../core/common.hpp"

namespace pylinclf {

struct Kink {
  double position;
  double pull;  // y_i c_i, not zero
};

struct Interval {
  double low, high;

  double width() const { return high - low; }
  double middle() const { return (low + high) / 2; }
};

// The two neighbouring kinks between which the loss is flat, if there are such.
std::optional<Interval> flat_interval(std::vector<Kink> kinks);

}  // namespace pylinclf
