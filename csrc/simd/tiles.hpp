// Elementwise operations and sums on a tile of kernel values, while it is in cache.
#pragma once

#include "profiles.hpp"

namespace pylinclf::simd {
namespace {

// Calls body(f), where f is the formula as a function on vectors.
template <class T, class Body>
PYLINCLF_INLINE void with_formula(const Formula& formula, Body&& body) {
  const Parameters<T> parameters{T(formula.scale), T(formula.offset), T(formula.scale * kLog2E),
                                 formula.degree};
  Profiles::visit(formula.profile, [&]<class Profile>(Profile) __attribute__((always_inline)) {
    body([=](Vec<T> v) { return Profile::of(v, parameters); });
  });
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
PYLINCLF_INLINE Vec<T> distance_from(Vec<T> row_norm, const T* col_norms, const T* overlaps) {
  return max(Vec<T>{}, (row_norm + load(col_norms)) - 2 * load(overlaps));
}

// exp(scale d) where that cannot overflow. It is much of the time of an RBF kernel on few features.
// Without norms, the tile holds the distances themselves.
template <class T, bool kHasNorms>
void apply_decay(T binary_scale, const T* row_norms, const T* col_norms, Tile<T> tile) {
  constexpr int n = kLanes<T>;
  const auto decay = [&]<int N>(Index j) __attribute__((always_inline)) {
    Vec<T> of_cols[N], t[N];
    if constexpr (kHasNorms) {
      PYLINCLF_EACH of_cols[c] = load(col_norms + j + c * n);
    }
    for (Index i = 0; i < tile.rows; ++i) {
      T* const at = tile.values + i * tile.width + j;
      PYLINCLF_EACH t[c] = load(at + c * n);
      if constexpr (kHasNorms) {
        PYLINCLF_EACH t[c] = (row_norms[i] + of_cols[c]) - 2 * t[c];
        // float32's rounding bound covers a distance just under zero.
        if constexpr (sizeof(T) == 8) {
          PYLINCLF_EACH t[c] = max(Vec<T>{}, t[c]);
        }
      }
      PYLINCLF_EACH t[c] *= binary_scale;
      replace_by_exp2<T>(t);
      PYLINCLF_EACH store(at + c * n, t[c]);
    }
  };
  Index j = 0;
  for (; j + kChains * n <= tile.width; j += kChains * n) decay.template operator()<kChains>(j);
  for (; j < tile.width; j += n) decay.template operator()<1>(j);
}

bool is_decay(const Formula& formula) {
  return formula.profile == kExpProfile && formula.scale <= 0;
}

template <class T>
void apply(const Formula& formula, const T* row_norms, const T* col_norms, Tile<T> tile) {
  const auto [profile, scale, offset, degree] = formula;
  if (!row_norms && profile == kPowerProfile && scale == 1 && offset == 0 && degree == 1) return;
  if (row_norms && is_decay(formula))
    return apply_decay<T, true>(formula.scale * kLog2E, row_norms, col_norms, tile);
  with_formula<T>(formula, [=](auto function) {
    if (!row_norms) {
      return transform(tile.values, tile.rows * tile.width,
                       [=](Index j) { return function(load(tile.values + j)); });
    }
    for (Index i = 0; i < tile.rows; ++i) {
      T* row = tile.values + i * tile.width;
      const Vec<T> row_norm = splat(row_norms[i]);
      transform(row, tile.width,
                [=](Index j) { return function(distance_from(row_norm, col_norms + j, row + j)); });
    }
  });
}

template <class T>
void apply_to_distances(const Formula& formula, Tile<T> tile) {
  if (!is_decay(formula)) return apply<T>(formula, nullptr, nullptr, tile);
  apply_decay<T, false>(formula.scale * kLog2E, nullptr, nullptr, tile);
}

template <class T>
void take_ratio(const T* row_norms, const T* col_norms, Tile<T> tile) {
  for (Index i = 0; i < tile.rows; ++i) {
    T* const row = tile.values + i * tile.width;
    transform(row, tile.width, [=, row_norm = row_norms[i]](Index j) {
      const Vec<T> overlap = load(row + j), cover = (row_norm + load(col_norms + j)) - overlap;
      return cover > 0 ? overlap / cover : splat<T>(1);
    });
  }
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

template <class T>
void add_both_ways(Tile<T> tile, Index mirrored, const T* row_factors, const T* col_factors,
                   T* row_sums, T* col_sums, Index pass, Index passes) {
  // Kept tiles follow each other in memory. Each pass fetches its share of the next one, so that
  // the memory is never idle.
  const Index size = tile.rows * tile.width, stride = 2 * sizeof(Vec<T>) / passes;
  const char* upcoming = reinterpret_cast<const char*>(tile.values + size + pass * size / passes);
  for (Index i = 0; i < tile.rows; i += kTileRowStep) {
    with_count<kTileRowStep>(tile.rows - i, [&]<int Rows>() {
      const T* const values = tile.values + i * tile.width;
      Vec<T> partial[Rows] = {}, factor[Rows];
      PYLINCLF_UNROLL for (int r = 0; r < Rows; ++r) factor[r] =
          splat<T>(i + r < mirrored ? row_factors[i + r] : 0);
      for (Index j = 0; j < tile.width; j += kLanes<T>) {
        const Vec<T> weights = load(col_factors + j);
        Vec<T> sum = load(col_sums + j);
        PYLINCLF_UNROLL for (int r = 0; r < Rows; ++r) {
          if (r % 2 == 0) __builtin_prefetch(upcoming += stride);
          const Vec<T> value = load(values + r * tile.width + j);
          partial[r] += value * weights;
          sum += value * factor[r];
        }
        store(col_sums + j, sum);
      }
      PYLINCLF_UNROLL for (int r = 0; r < Rows; ++r) row_sums[i + r] += sum_lanes(partial[r]);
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
