#include "spacing.hpp"

#include <utility>

namespace pylinclf {
namespace {

// The least q for which `share` is within `slack` of some p / q, by its continued fraction.
double least_denominator(double share, double slack) {
  double q = 1, last_q = 0;
  for (double rest = share - std::floor(share);
       q <= kMostLevels && std::abs(share * q - std::round(share * q)) > slack * q;) {
    const double whole = std::floor(1 / rest);
    rest = 1 / rest - whole;
    last_q = std::exchange(q, whole * q + last_q);
  }
  return q;
}

// The fewest equal steps from `low` over `span` that meet every value, or zero.
Index fewest_steps(const Matrix& matrix, Indices sample, double low, double span, double slack) {
  const double most = std::min(kMostLevels, 1 / (16 * slack));
  Index steps = 1;
  const auto meet = [&](double value) {
    const double share = (value - low) / span, place = share * steps;
    if (std::abs(place - static_cast<Index>(place + 0.5)) <= slack * steps) return;
    const double q = least_denominator(share, slack);
    steps = q <= most ? std::lcm(steps, static_cast<Index>(q)) : 0;
    if (steps > most) steps = 0;
  };
  for (size_t k = 0; k < sample.size() && steps > 0; ++k) {
    Index zeros = matrix.cols;  // stored or not, they come last
    for_each_entry(matrix, sample[k], [&](Index, double value) {
      zeros -= value != 0;
      if (steps > 0 && value != 0) meet(value);
    });
    if (steps > 0 && zeros > 0) meet(0);
  }
  return steps;
}

}  // namespace

std::optional<Spacing> guess_spacing(const Matrix& matrix, Indices sample) {
  double low = kInfinity, high = -kInfinity;
  for (const Index row : sample) {
    const auto include = [&](Index, double value) {
      low = std::min(low, value);
      high = std::max(high, value);
    };
    for_each_entry(matrix, row, include);
    if (entries_in_row(matrix, row) < matrix.cols) include(0, 0);
  }
  const double span = high - low, size = std::max(high, -low);
  // The square of a step must be far inside the range of float32.
  if (!(span > 0x1p-30 && size < 0x1p30)) return {};
  for (const double miss : {4 * kEpsilon, kWidestMiss / 8, kWidestMiss}) {
    const double steps = fewest_steps(matrix, sample, low, span, miss * size / span);
    if (steps == 0) continue;
    const double lowest = std::round(low / span * steps), highest = lowest + steps;
    const double step = size / std::max(highest, -lowest);
    const bool is_zero_near =
        std::abs(lowest) <= steps &&
        std::max(std::abs(low - lowest * step), std::abs(high - highest * step)) <= miss * size;
    if (!is_zero_near) return Spacing{low, span / steps, 0, steps};
    return Spacing{0, step, std::min(lowest, 0.0), std::max(highest, 0.0)};
  }
  return {};
}

}  // namespace pylinclf
