// Elementwise operations and sums on a tile of kernel values, while it is in cache.
#pragma once

#include "profiles.hpp"

namespace pylinclf::simd {
namespace {

// Calls body(f), where f is the formula as a function on vectors.
template <class T, class Body>
PYLINCLF_INLINE void with_formula(const Formula& formula, bool of_distance, Body&& body) {
  const Parameters<T> parameters{T(formula.scale), T(formula.offset), T(formula.scale * kLog2E),
                                 formula.degree};
  const auto with_profile = [&]<class Profile>(Profile) __attribute__((always_inline)) {
    body([=](Vec<T> v) { return Profile::of(v, parameters); });
  };
  if (formula.profile == kExpProfile && of_distance && parameters.scale <= 0) {
    return with_profile(DecayingExp{});
  }
  Profiles::visit(formula.profile, with_profile);
}

// Replaces each vector of an array by next(its offset). An exp is one long dependency chain, so
// several are computed side by side.
template <class T, class Next>
PYLINCLF_INLINE void transform(T* values, Index size, Next next) {
  Index j = 0;
  for (; j + kChains * kLanes<T> <= size; j += kChains * kLanes<T>) {
    Vec<T> results[kChains];
    PYLINCLF_UNROLL for (int c = 0; c < kChains; ++c) results[c] = next(j + c * kLanes<T>);
    PYLINCLF_UNROLL for (int c = 0; c < kChains; ++c) store(values + j + c * kLanes<T>, results[c]);
  }
  for (; j < size; j += kLanes<T>) store(values + j, next(j));
}

template <class T>
void apply(const Formula& formula, const T* row_norms, const T* col_norms, Tile<T> tile) {
  with_formula<T>(formula, row_norms != nullptr, [=](auto function) {
    if (!row_norms) {
      return transform(tile.values, tile.rows * tile.width,
                       [=](Index j) { return function(load(tile.values + j)); });
    }
    for (Index i = 0; i < tile.rows; ++i) {
      T* row = tile.values + i * tile.width;
      const Vec<T> row_norm = splat(row_norms[i]);
      transform(row, tile.width, [=](Index j) {
        const Vec<T> overlap = load(row + j);
        return function(max(Vec<T>{}, (row_norm + load(col_norms + j)) - (overlap + overlap)));
      });
    }
  });
}

template <class T>
void add(const T* terms, Tile<T> tile) {
  transform(tile.values, tile.rows * tile.width,
            [=](Index j) { return load(tile.values + j) + load(terms + j); });
}

template <class T>
void multiply(const T* factors, Tile<T> tile) {
  transform(tile.values, tile.rows * tile.width,
            [=](Index j) { return load(tile.values + j) * load(factors + j); });
}

template <class T>
void accumulate(Tile<T> tile, const T* coef, Index outputs, double* sums) {
  for (Index i = 0; i < tile.rows; i += kTileRowStep) {
    with_count<kTileRowStep>(tile.rows - i, [&]<int Rows>() {
      const T* values = tile.values + i * tile.width;
      for (Index output = 0; output < outputs; ++output) {
        Vec<T> partial[Rows] = {};
        for (Index j = 0; j < tile.width; j += kLanes<T>) {
          const Vec<T> weights = load(coef + output * tile.width + j);
          PYLINCLF_UNROLL for (int r = 0; r < Rows; ++r) {
            partial[r] += load(values + r * tile.width + j) * weights;
          }
        }
        PYLINCLF_UNROLL for (int r = 0; r < Rows; ++r) {
          sums[(i + r) * outputs + output] += sum_lanes(partial[r]);
        }
      }
    });
  }
}

// The last few entries go through vector arithmetic too, so that an entry's rounding does not
// depend on its position.
template <class T>
void add_lines(const double* factors, const T* const* lines, Index count, Index size,
               double* sums) {
  constexpr int n = kLanes<double>;
  for (Index first = 0; first < count; first += kLinesAtOnce) {
    with_count<kLinesAtOnce>(count - first, [&]<int Lines>() {
      Vec<double> factor[Lines];
      PYLINCLF_UNROLL for (int j = 0; j < Lines; ++j) factor[j] = splat(factors[first + j]);
      const auto add_all = [&](Vec<double> sum, auto read) {
        PYLINCLF_UNROLL for (int j = 0; j < Lines; ++j) sum += factor[j] * read(lines[first + j]);
        return sum;
      };
      Index k = 0;
      for (; k + n <= size; k += n) {
        store(sums + k,
              add_all(load(sums + k), [&](const T* line) { return load_widened(line + k); }));
      }
      if (const int rest = size - k) {
        const auto read_rest = [&](const T* line) { return load_widened(line + k, rest); };
        store_first(sums + k, add_all(load_first(sums + k, rest), read_rest), rest);
      }
    });
  }
}

}  // namespace
}  // namespace pylinclf::simd
