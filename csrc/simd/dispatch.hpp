// Chooses the instruction set once, outside every loop.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "../core/common.hpp"
#include "ops.hpp"

namespace pylinclf::simd {

// The tables that this CPU can run, fastest first.
std::vector<const Ops*> supported_ops();

// The fastest table, or the one that the environment variable PYLINCLF_ISA names.
const Ops& ops();

// The formula of the profile with this name in profiles.hpp, such as "exp".
Formula make_formula(const std::string& profile, double scale = 1, double offset = 0,
                     int degree = 1);

template <class T>
const TileOps<T>& tile_ops() {
  if constexpr (std::is_same_v<T, float>) {
    return ops().float32;
  } else {
    return ops().float64;
  }
}

inline double dot(Values a, Values b) { return ops().rows.dot(a.data(), b.data(), std::ssize(a)); }

// NaN if there is one among the values.
template <class T>
double max_magnitude(const T* values, Index size) {
  return ops().rows.max_magnitude(values, sizeof(T), size);
}
inline double max_magnitude(Values values) {
  return max_magnitude(values.data(), std::ssize(values));
}

// sums += factor * values
inline void add_scaled(double factor, Values values, std::span<double> sums) {
  const double* line = values.data();
  ops().float64.add_lines(&factor, &line, 1, std::ssize(values), sums.data());
}

}  // namespace pylinclf::simd
