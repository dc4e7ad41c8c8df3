// Matrix products, and the steps around them in a pass with many outputs.
#pragma once

#include "arrays.hpp"
#include "overlaps.hpp"
#include "rows.hpp"

namespace pylinclf::simd {
namespace {

// The part of `right` that a column of register tiles shares should stay in the first-level cache.
constexpr Index kSharedPanelBytes = 32 * 1024;

template <class T, int Vectors>
void product_tile(Strided<T> left, Index count, const T* right, Index right_stride, Index depth,
                  T* out, Index out_stride, bool adds) {
  Index offsets[kTileRowStep];  // a short tile repeats its first row
  PYLINCLF_UNROLL for (int r = 0; r < kTileRowStep; ++r) offsets[r] = (r < count) * r * left.down;
  Vec<T> sums[kTileRowStep][Vectors] = {};
  const T* column = left.values;
  // The next tile's rows follow these in memory. They are too short for the hardware to predict.
  const T* upcoming = left.values + (left.across == 1) * kTileRowStep * left.down;
  for (Index k = 0; k < depth; ++k, column += left.across, right += right_stride) {
    __builtin_prefetch(upcoming + (left.across == 1) * kTileRowStep * k);
    Vec<T> terms[Vectors];
    PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) terms[v] = load(right + v * kLanes<T>);
    PYLINCLF_UNROLL for (int r = 0; r < kTileRowStep; ++r) {
      const Vec<T> factor = splat(column[offsets[r]]);
      PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] += factor * terms[v];
    }
  }
  PYLINCLF_UNROLL for (int r = 0; r < kTileRowStep; ++r) {
    if (r >= count) break;
    PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) {
      T* to = out + r * out_stride + v * kLanes<T>;
      store(to, adds ? load(to) + sums[r][v] : sums[r][v]);
    }
  }
}

// Lines that a product with one vector reads side by side.
constexpr int kStreams = 4;

// out[i] (+)= left[i] . right, for contiguous rows.
template <class T>
void row_dots(Strided<T> left, Index rows, const T* right, Index depth, T* out, bool adds) {
  for (Index i = 0; i < rows; i += kStreams) {
    const T* row[kStreams];
    for (int r = 0; r < kStreams; ++r) row[r] = left.values + min(i + r, rows - 1) * left.down;
    Vec<T> sums[kStreams] = {};
    for_each_vector<T>(depth, [&](auto read, auto) __attribute__((always_inline)) {
      PYLINCLF_UNROLL for (int r = 0; r < kStreams; ++r) sums[r] += read(row[r]) * read(right);
    });
    for (int r = 0; r < kStreams && i + r < rows; ++r) {
      out[i + r] = sum_lanes(sums[r]) + (adds ? out[i + r] : 0);
    }
  }
}

// The same for contiguous columns.
template <class T>
void column_sums(Strided<T> left, Index rows, const T* right, Index depth, T* out, bool adds) {
  for (Index i = 0; !adds && i < rows; ++i) out[i] = 0;
  for (Index k = 0; k < depth; k += kStreams) {
    const T* column[kStreams];
    T factor[kStreams];
    for (int c = 0; c < kStreams; ++c) {
      column[c] = left.values + min(k + c, depth - 1) * left.across;
      factor[c] = k + c < depth ? right[k + c] : 0;
    }
    for_each_vector<T>(rows, [&](auto read, auto write) __attribute__((always_inline)) {
      Vec<T> sum = read(out);
      PYLINCLF_UNROLL for (int c = 0; c < kStreams; ++c) sum += factor[c] * read(column[c]);
      write(out, sum);
    });
  }
}

// Calls body.operator()<Vectors>(first column) for groups of vectors that cover the width.
template <class T, class Body>
PYLINCLF_INLINE void for_vector_groups(Index width, Body&& body) {
  for (Index first = 0; first < width; first += kTileVectors * kLanes<T>) {
    with_count<kTileVectors>((width - first) / kLanes<T>,
                             [&]<int Vectors>() { body.template operator()<Vectors>(first); });
  }
}

template <class T>
void matrix_product(Strided<T> left, const T* right, Index depth, Block<T> out, bool adds) {
  if (out.width == 1) {
    return (left.across == 1 ? row_dots<T> : column_sums<T>)(left, out.rows, right, depth,
                                                             out.values, adds);
  }
  for_vector_groups<T>(out.width, [&]<int Vectors>(Index first) {
    constexpr Index kDepthStep = kSharedPanelBytes / (Vectors * kVectorBytes);
    for (Index k = 0; k < depth; k += kDepthStep) {
      for (Index i = 0; i < out.rows; i += kTileRowStep) {
        product_tile<T, Vectors>(
            {left.values + i * left.down + k * left.across, left.down, left.across}, out.rows - i,
            right + k * out.stride + first, out.stride, min(kDepthStep, depth - k),
            out.values + i * out.stride + first, out.stride, adds || k > 0);
      }
    }
  });
}

template <class T>
void sparse_product(const Row<double>* rows, const T* model, Tile<T> out) {
  for (Index i = 0; i < out.rows; ++i) {
    const Row<double> row = rows[i];
    if constexpr (sizeof(T) == 8) {
      if (out.width == 1) out.values[i] += sparse_dot(row, model);
    }
    if (out.width == 1) continue;
    for_vector_groups<T>(out.width, [&]<int Vectors>(Index first) {
      T* scores = out.values + i * out.width + first;
      Vec<T> sums[Vectors];
      PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) sums[v] = load(scores + v * kLanes<T>);
      for (Index k = 0; k < row.size; ++k) {
        const T* weights = model + row.columns[k] * out.width + first;
        const Vec<T> value = splat<T>(row.values[k]);
        PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) sums[v] +=
            value * load(weights + v * kLanes<T>);
      }
      PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) store(scores + v * kLanes<T>, sums[v]);
    });
  }
}

template <class T>
void add_sparse_sums(const Row<double>* rows, Tile<T> terms, T* sums) {
  if constexpr (sizeof(T) == 8) {
    if (terms.width == 1) return add_rows(rows, terms.rows, terms.values, 1, sums);
  }
  for (Index i = 0; i < terms.rows; ++i) {
    const Row<double> row = rows[i];
    for_vector_groups<T>(terms.width, [&]<int Vectors>(Index first) {
      Vec<T> factors[Vectors];
      PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) factors[v] =
          load(terms.values + i * terms.width + first + v * kLanes<T>);
      for (Index k = 0; k < row.size; ++k) {
        T* to = sums + row.columns[k] * terms.width + first;
        const Vec<T> value = splat<T>(row.values[k]);
        PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v)
            store(to + v * kLanes<T>, load(to + v * kLanes<T>) + value * factors[v]);
      }
    });
  }
}

template <class T>
void add_column_products(const Row<T>* columns, Index count, const T* vectors, T* dots, T* sums) {
  constexpr int kPartLanes = kLanes<T> < kNarrowWidth ? kLanes<T> : kNarrowWidth;
  constexpr int kParts = kNarrowWidth / kPartLanes, kSums = kParts > 1 ? 2 : 4;
  using Part = VectorOf<T, kPartLanes * sizeof(T)>;
  using Stored = typename Part::Unaligned;
  for (Index j = 0; j < count; ++j) {
    const auto [values, rows, size] = columns[j];
    typename Part::Type chains[kSums][kParts] = {};
    const auto gather = [&](Index k, int c) __attribute__((always_inline)) {
      const Stored* from = reinterpret_cast<const Stored*>(vectors + rows[k] * kNarrowWidth);
      PYLINCLF_UNROLL for (int v = 0; v < kParts; ++v) chains[c][v] += values[k] * from[v];
    };
    Index k = 0;
    for (; k + kSums <= size; k += kSums) {
      PYLINCLF_UNROLL for (int c = 0; c < kSums; ++c) gather(k + c, c);
    }
    for (; k < size; ++k) gather(k, 0);
    PYLINCLF_UNROLL for (int v = 0; v < kParts; ++v) {
      PYLINCLF_UNROLL for (int c = 1; c < kSums; ++c) chains[0][v] += chains[c][v];
      reinterpret_cast<Stored*>(dots + j * kNarrowWidth)[v] = chains[0][v];
    }
    if (!sums) continue;
#pragma GCC unroll 4
    for (k = 0; k < size; ++k) {
      Stored* to = reinterpret_cast<Stored*>(sums + rows[k] * kNarrowWidth);
      const T value = values[k];
      PYLINCLF_UNROLL for (int v = 0; v < kParts; ++v) to[v] += value * chains[0][v];
    }
  }
}

template <class T, class Source>
void transpose_columns(const Source* values, Index cols, Index col_stride, Index count,
                       const double* origin, T* out, Index stride) {
  constexpr int n = kLanes<double>;
  using Narrow = VectorOf<T, n * sizeof(T)>;
  const Index whole_cols = cols / n * n, whole_rows = count / n * n;
  for (Index col = 0; col < whole_cols; col += n) {
    const Vec<double> shift = origin ? load(origin + col) : Vec<double>{};
    for (Index i = 0; i < whole_rows; i += n) {
      Vec<double> square[n];
      PYLINCLF_UNROLL for (int k = 0; k < n; ++k) {
        const Source* from = values + (col + k) * col_stride + i;
        __builtin_prefetch(from + n * col_stride);  // the runs are too short for the hardware
        square[k] = load_widened(from);
      }
      transpose_square<double>(square);
      PYLINCLF_UNROLL for (int k = 0; k < n; ++k) {
        *reinterpret_cast<typename Narrow::Unaligned*>(out + (i + k) * stride + col) =
            __builtin_convertvector(square[k] - shift, typename Narrow::Type);
      }
    }
  }
  for (Index col = whole_rows < count ? 0 : whole_cols; col < cols; ++col) {
    for (Index i = col < whole_cols ? whole_rows : 0; i < count; ++i) {
      out[i * stride + col] = values[col * col_stride + i] - (origin ? origin[col] : 0);
    }
  }
}

template <class T>
void load_columns(const Matrix& matrix, Index first, Index count, const double* origin, T* out,
                  Index stride) {
  const auto convert = [&](const auto* values) {
    transpose_columns(values + first, matrix.cols, matrix.col_stride, count, origin, out, stride);
  };
  with_type(matrix.values, matrix.value_bytes, convert);
}

// Lanes beyond `outputs` become minus infinity. Returns the greatest of the others.
template <class T>
PYLINCLF_INLINE T top_score(T* row, Index outputs, Index width) {
  T* last = row + width - kLanes<T>;
  const int used = outputs - (width - kLanes<T>);
  Vec<T> top = lane_numbers<T>() < used ? load(last) : splat(-kInfinite<T>);
  store(last, top);
  for (T* at = row; at < last; at += kLanes<T>) top = max(top, load(at));
  return max_lane(top);
}

PYLINCLF_INLINE double log_of_one_plus(double x) { return __builtin_log1p(x); }
// The library's log1pf is several times as slow. The second term is what the sum has rounded away.
PYLINCLF_INLINE float log_of_one_plus(float x) {
  const float sum = 1 + x;
  return __builtin_logf(sum) + (x - (sum - 1)) / sum;
}

template <class T>
double softmax_slopes(Tile<T> tile, Index classes, const Index* labels, const double* costs,
                      T* curvatures) {
  double total = 0;
  for (Index i = 0; i < tile.rows; ++i) {
    T* row = tile.values + i * tile.width;
    const T top = top_score(row, classes, tile.width), own_logit = row[labels[i]] - top;
    // The other classes are summed apart, so that a confident row keeps its tiny loss.
    Vec<T> others{}, own{};
    Bits<T> distance = lane_numbers<T>() - static_cast<int>(labels[i]);
    for (Index j = 0; j < tile.width; j += kLanes<T>, distance += kLanes<T>) {
      const Vec<T> odds = exp2_of_negative<T>((load(row + j) - top) * T(kLog2E));
      store(row + j, odds);
      others += distance == 0 ? Vec<T>{} : odds;
      own = distance == 0 ? odds : own;
    }
    const double rest = sum_lanes(others), own_odds = sum_lanes(own), share = 1 / (own_odds + rest);
    const double excess = (own_odds - 1) + rest;
    total += costs[i] * (log_of_one_plus(T(excess)) - own_logit);
    const T cost = costs[i], missed = rest * share;
    distance = lane_numbers<T>() - static_cast<int>(labels[i]);
    for (Index j = 0; j < tile.width; j += kLanes<T>, distance += kLanes<T>) {
      const Vec<T> p = load(row + j) * T(share);
      store(row + j, cost * (distance == 0 ? splat(-missed) : p));
      if (!curvatures) continue;
      store(curvatures + i * tile.width + j, cost * p * (distance == 0 ? splat(missed) : 1 - p));
    }
  }
  return total;
}

void margin_slopes(MarginKind kind, Tile<float> tile, const float* signed_costs, float* curvatures,
                   float* totals) {
  using V = Vec<float>;
  for (Index j = 0; j < tile.width; j += kLanes<float>) {
    V total{};
    for (Index at = j; at < tile.rows * tile.width; at += tile.width) {
      const V signed_cost = load(signed_costs + at), score = load(tile.values + at);
      const V margin = signed_cost < 0 ? -score : score;
      V value, pull, curvature;
      if (kind == MarginKind::kLogistic) {
        const V odds = exp2_of_negative<float>(abs(margin) * float(-kLog2E));
        const V likelier = 1 / (1 + odds), rarer = odds * likelier;
        value = max(V{}, -margin) + log1p_of_fraction<float>(odds);
        pull = margin < 0 ? likelier : rarer;
        curvature = likelier * rarer;
      } else {
        const V shortfall = kind == MarginKind::kSquared ? 1 - margin : max(V{}, 1 - margin);
        value = shortfall * shortfall;
        pull = 2 * shortfall;
        curvature = shortfall != 0 ? splat(2.0f) : V{};
      }
      total += abs(signed_cost) * value;
      store(tile.values + at, -signed_cost * pull);
      if (curvatures) store(curvatures + at, abs(signed_cost) * curvature);
    }
    store(totals + j, total);
  }
}

void clear_winners(Tile<float> tile, Index outputs, const float* leads, Index* winners) {
  for (Index i = 0; i < tile.rows; ++i) {
    float* row = tile.values + i * tile.width;
    Vec<float> poison{};  // NaN, unless all scores are finite
    for (Index j = 0; j < tile.width; j += kLanes<float>) poison += load(row + j) * 0;
    const float rival = top_score(row, outputs, tile.width) - leads[i] + sum_lanes(poison);
    Bits<float> count{}, where{}, numbers = lane_numbers<float>();
    for (Index j = 0; j < tile.width; j += kLanes<float>, numbers += kLanes<float>) {
      const Bits<float> is_close = load(row + j) >= rival;
      count -= is_close;
      where |= numbers & is_close;
    }
    winners[i] = sum_lanes(count) == 1 ? max_lane(where) : -1;
  }
}

void column_dots(const float* a, Tile<float> b, float* dots) {
  if (b.width == 1) return row_dots<float>({a, 0, 1}, 1, b.values, b.rows, dots, false);
  for (Index j = 0; j < b.width; ++j) dots[j] = 0;
  for (Index at = 0; at < b.rows * b.width; at += b.width) {
    for (Index j = 0; j < b.width; j += kLanes<float>) {
      store(dots + j, load(dots + j) + load(a + at + j) * load(b.values + at + j));
    }
  }
}

void add_scaled_columns(const float* factors, const float* terms, Tile<float> sums) {
  if (sums.width == 1)
    return column_sums<float>({terms, 1, 0}, sums.rows, factors, 1, sums.values, true);
  for (Index at = 0; at < sums.rows * sums.width; at += sums.width) {
    for (Index j = 0; j < sums.width; j += kLanes<float>) {
      float* to = sums.values + at + j;
      store(to, load(to) + load(factors + j) * load(terms + at + j));
    }
  }
}

}  // namespace
}  // namespace pylinclf::simd
