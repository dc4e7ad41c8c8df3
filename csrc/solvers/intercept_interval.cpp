#include "intercept_interval.hpp"

#include <algorithm>
#include <cmath>

namespace pylinclf {

// A bisection over the ranks of the kinks, in linear time. The slope at b is `down` - `up`: `up`
// sums the costs of positive rows with kinks above b, and `down` those of negative rows with kinks
// below. Both are sums of positive terms, so they can be compared to within rounding.
std::optional<Interval> flat_interval(std::vector<Kink> kinks) {
  // A kink of merged rows has a cost that is itself a long sum.
  const double rounding = std::max(kEpsilon * (kinks.size() + 2), 1e-12);
  double settled_up = 0, settled_down = 0;  // by the kinks outside [first, last)
  for (auto first = kinks.begin(), last = kinks.end(); first < last;) {
    const auto split = first + (last - first) / 2;  // b is just under this kink
    std::ranges::nth_element(first, split, last, {}, &Kink::position);
    double up = settled_up, down = settled_down;
    for (auto kink = first; kink < split; ++kink) down += std::max(-kink->pull, 0.0);
    for (auto kink = split; kink < last; ++kink) up += std::max(kink->pull, 0.0);

    if (up == down || std::abs(up - down) < rounding * std::min(up, down)) {
      if (split == kinks.begin()) break;
      const auto below = std::ranges::max_element(kinks.begin(), split, {}, &Kink::position);
      return Interval{below->position, split->position};
    }
    if (up > down) {
      settled_down = down + std::max(-split->pull, 0.0);
      first = split + 1;
    } else {
      settled_up = up;
      last = split;
    }
  }
  return std::nullopt;
}

}  // namespace pylinclf
