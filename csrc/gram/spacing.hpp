// Guessing, from a few rows, the even spacing that all values of a matrix may have.
#pragma once

#include <optional>

#include "../core/matrix.hpp"

namespace pylinclf {

// Each value is origin + step * level, for a whole level.
struct Spacing {
  double origin, step;
  double lowest, highest;  // of the levels in the sample, and zero
};

// Values that were rounded to float32, or printed to six digits, miss their level by this share of
// the largest.
inline constexpr double kWidestMiss = 0x1p-20;
inline constexpr double kMostLevels = 32767;

std::optional<Spacing> guess_spacing(const Matrix& matrix, Indices sample);

}  // namespace pylinclf
