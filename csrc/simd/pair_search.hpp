// The two passes over the working set that one SMO step makes.
#pragma once

#include "math.hpp"

namespace pylinclf::simd {
namespace {

// A running maximum in each lane, and where it was seen.
template <class T>
struct ArgMax {
  Vec<T> values = splat(-kInfinite<T>);
  Vec<T> positions{};
  Vec<T> next_positions = __builtin_convertvector(lane_numbers<T>(), Vec<T>);

  PYLINCLF_INLINE void offer(Vec<T> candidates) {
    positions = candidates > values ? next_positions : positions;
    values = max(candidates, values);
    next_positions += kLanes<T>;
  }

  // A position that holds the overall maximum, `best`. It is in range even if `best` is NaN.
  PYLINCLF_INLINE Index position_of(T best) const {
    return max_lane(values == best ? positions : Vec<T>{});
  }
};

template <class T>
Extremes<T> update_gradient(const PairSearch<T>& given, T step, const T* riser_row,
                            const T* faller_row) {
  const PairSearch<T> set = given;
  ArgMax<T> risers;
  Vec<T> fallers = splat(kInfinite<T>);
  for (Index j = 0; j < set.width; j += kLanes<T>) {
    const Vec<T> gradient =
        load(set.gradient + j) - step * (load(riser_row + j) - load(faller_row + j));
    store(set.gradient + j, gradient);
    risers.offer(gradient + load(set.rise_mask + j));
    fallers = min(gradient + load(set.fall_mask + j), fallers);
  }
  const T highest = max_lane(risers.values);
  return {risers.position_of(highest), highest, min_lane(fallers)};
}

template <class T>
Index best_faller(const PairSearch<T>& set, Index riser, const T* riser_row, T min_curvature) {
  const Vec<T> riser_gradient = splat(set.gradient[riser]);
  const Vec<T> riser_diagonal = splat(set.diagonal[riser]);
  ArgMax<T> gains;
  for (Index j = 0; j < set.width; j += kLanes<T>) {
    const Vec<T> slope =
        max(riser_gradient - (load(set.gradient + j) + load(set.fall_mask + j)), Vec<T>{});
    const Vec<T> curvature = max(
        (riser_diagonal + load(set.diagonal + j)) - 2 * load(riser_row + j), splat(min_curvature));
    gains.offer(slope * (slope * rough_reciprocal<T>(curvature)));
  }
  return gains.position_of(max_lane(gains.values));
}

}  // namespace
}  // namespace pylinclf::simd
