// Products of a block of float64 rows with a few weight vectors: X W, X' R and X' D X.
#pragma once

#include "tiles.hpp"

namespace pylinclf::simd {
namespace {

using Doubles = Vec<double>;
constexpr int kDoubles = kLanes<double>;

constexpr auto kItself = [](auto x) { return x; };
constexpr auto kSquare = [](auto x) { return x * x; };

// The sum of f(a[k]) b[k].
template <class T, auto f = kItself>
double dot(const T* a, const double* b, Index size) {
  Doubles sums[kChains] = {};
  Index k = 0;
  for (; k + kChains * kDoubles <= size; k += kChains * kDoubles) {
    PYLINCLF_UNROLL for (int v = 0; v < kChains; ++v) {
      sums[v] += f(load_widened(a + k + v * kDoubles)) * load(b + k + v * kDoubles);
    }
  }
  for (; k + kDoubles <= size; k += kDoubles) sums[0] += f(load_widened(a + k)) * load(b + k);
  if (k < size) sums[1] += f(load_widened(a + k, size - k)) * load_first(b + k, size - k);
  return sum_lanes(sum_chains(sums));
}

template <int Rows, int Outputs>
PYLINCLF_INLINE void dense_score_tile(const Row<double>* rows, const double* weights, Index outputs,
                                      double* scores, const double* upcoming) {
  const Index size = rows[0].size;
  Doubles sums[Rows][Outputs] = {};
  const auto step = [&](Index k, auto read) __attribute__((always_inline)) {
    if constexpr (Outputs > 1) __builtin_prefetch(upcoming + k);
    Doubles values[Rows];
    PYLINCLF_UNROLL for (int r = 0; r < Rows; ++r) values[r] = read(rows[r].values + k);
    PYLINCLF_UNROLL for (int o = 0; o < Outputs; ++o) {
      const Doubles weight = read(weights + o * size + k);
      PYLINCLF_UNROLL for (int r = 0; r < Rows; ++r) sums[r][o] += values[r] * weight;
    }
  };
  Index k = 0;
  for (; k + kDoubles <= size; k += kDoubles) step(k, [](const double* at) { return load(at); });
  if (k < size) step(k, [&](const double* at) { return load_first(at, size - k); });
  PYLINCLF_UNROLL for (int r = 0; r < Rows; ++r) {
    PYLINCLF_UNROLL for (int o = 0; o < Outputs; ++o) {
      scores[r * outputs + o] = sum_lanes(sums[r][o]);
    }
  }
}

void dense_scores(const Row<double>* rows, Index count, const double* weights, Index outputs,
                  double* scores) {
  // The sums, a vector of each row and one of weights fill the registers.
  constexpr int kRows = kRegisters == 16 ? 3 : 4;
  constexpr int kOutputs = kRegisters == 16 ? 4 : 5;
  const auto score_rows = [&]<int Rows>(Index i) {
    // Each group of outputs prefetches one of the next rows, to overlap loads with arithmetic.
    for (Index o = 0, next = i + Rows; o < outputs; o += kOutputs, ++next) {
      with_count<kOutputs>(outputs - o, [&]<int Outputs>() __attribute__((always_inline)) {
        dense_score_tile<Rows, Outputs>(rows + i, weights + o * rows[0].size, outputs,
                                        scores + i * outputs + o,
                                        rows[min(next, count - 1)].values);
      });
    }
  };
  Index i = 0;
  for (; i + kRows <= count; i += kRows) score_rows.operator()<kRows>(i);
  for (; i < count; ++i) score_rows.operator()<1>(i);
}

// out[o][first ...] += sum over i of coef[i][o] * rows[i][first ...], with `tail` lanes in the last
// vector.
template <int Outputs, int Vectors, bool IsWhole>
void dense_sum_tile(const Row<double>* rows, Index count, Index first, int tail, const double* coef,
                    Index coef_stride, double* out, Index out_stride) {
  const auto read = [&](const double* at, int v) __attribute__((always_inline)) {
    at += first + v * kDoubles;
    return IsWhole || v + 1 < Vectors ? load(at) : load_first(at, tail);
  };
  Doubles sums[Outputs][Vectors] = {};
  for (Index i = 0; i < count; ++i, coef += coef_stride) {
    Doubles values[Vectors];
    PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) values[v] = read(rows[i].values, v);
    PYLINCLF_UNROLL for (int o = 0; o < Outputs; ++o) {
      PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) sums[o][v] += coef[o] * values[v];
    }
  }
  PYLINCLF_UNROLL for (int o = 0; o < Outputs; ++o) {
    PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) {
      double* at = out + o * out_stride + first + v * kDoubles;
      const Doubles total = read(out + o * out_stride, v) + sums[o][v];
      IsWhole || v + 1 < Vectors ? store(at, total) : store_first(at, total, tail);
    }
  }
}

void dense_sums(const Row<double>* rows, Index count, Index first, const double* coef,
                Index outputs, double* out, Index out_stride) {
  constexpr Index kStep = kTileVectors * kDoubles;
  for (; first < rows[0].size; first += kStep) {
    const Index width = min(rows[0].size - first, kStep);
    const Index vectors = (width + kDoubles - 1) / kDoubles;
    for (Index o = 0; o < outputs; o += kTileRowStep) {
      with_count<kTileRowStep>(outputs - o, [&]<int Outputs>() {
        if (width == kStep) {
          return dense_sum_tile<Outputs, kTileVectors, true>(
              rows, count, first, kDoubles, coef + o, outputs, out + o * out_stride, out_stride);
        }
        with_count<kTileVectors>(vectors, [&]<int Vectors>() {
          dense_sum_tile<Outputs, Vectors, false>(rows, count, first,
                                                  width - (vectors - 1) * kDoubles, coef + o,
                                                  outputs, out + o * out_stride, out_stride);
        });
      });
    }
  }
}

// Covers the outputs from `first` on with groups of one to three vectors, each as wide as still
// fits: body.operator()<lanes, vectors>(first output).
template <int Lanes = kDoubles, class Body>
PYLINCLF_INLINE void for_output_groups(Index first, Index outputs, Body&& body) {
  while (outputs - first >= Lanes) {
    with_count<3>((outputs - first) / Lanes, [&]<int Vectors>() {
      body.template operator()<Lanes, Vectors>(first);
      first += Vectors * Lanes;
    });
  }
  if constexpr (Lanes > 1) for_output_groups<Lanes / 2>(first, outputs, body);
}

template <class T, auto f = kItself>
PYLINCLF_INLINE double sparse_dot(const Row<T>& row, const double* weights) {
  double sums[kChains] = {};
  Index k = 0;
  for (; k + kChains <= row.size; k += kChains) {
    PYLINCLF_UNROLL for (int c = 0; c < kChains; ++c) {
      sums[c] += f(double{row.values[k + c]}) * weights[row.columns[k + c]];
    }
  }
  for (; k < row.size; ++k) sums[0] += f(double{row.values[k]}) * weights[row.columns[k]];
  return sum_chains(sums);
}

void sparse_scores(const Row<double>& row, const double* weights, Index outputs, double* scores) {
  constexpr int kMostVectors = 4;
  // A wide model is not in cache, and the later groups would wait for one line after another.
  for (Index k = 0; outputs > kMostVectors * kDoubles && k < row.size; ++k) {
    const double* weights_of_feature = weights + row.columns[k] * outputs;
    for (Index o = 0; o < outputs + 7; o += 8)
      __builtin_prefetch(weights_of_feature + min(o, outputs - 1));
  }
  for (Index first = 0; first < outputs; first += kMostVectors * kDoubles) {
    const Index width = min<Index>(outputs - first, kMostVectors * kDoubles);
    with_count<kMostVectors>((width + kDoubles - 1) / kDoubles, [&]<int Vectors>() {
      constexpr int kLast = Vectors - 1;
      const int tail = width - kLast * kDoubles;
      Doubles sums[Vectors] = {};
      for (Index k = 0; k < row.size; ++k) {
        const double* from = weights + row.columns[k] * outputs + first;
        PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v, from += kDoubles) {
          sums[v] += row.values[k] * (v < kLast ? load(from) : load_first(from, tail));
        }
      }
      PYLINCLF_UNROLL for (int v = 0; v < kLast; ++v) store(scores + first + v * kDoubles, sums[v]);
      store_first(scores + first + kLast * kDoubles, sums[kLast], tail);
    });
  }
}

void add_sparse_row(const Row<double> row, const double* coef, Index outputs, double* weights) {
  for_output_groups(0, outputs, [&]<int Lanes, int Vectors>(Index first) {
    using Group = VectorOf<double, Lanes * sizeof(double)>;
    typename Group::Type factors[Vectors];
    __builtin_memcpy(factors, coef + first, sizeof(factors));
    for (Index k = 0; k < row.size; ++k) {
      double* to = weights + row.columns[k] * outputs + first;
      const double value = row.values[k];
      PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) {
        reinterpret_cast<typename Group::Unaligned*>(to)[v] += value * factors[v];
      }
    }
  });
}

template <class T>
PYLINCLF_INLINE void add_sparse_tail(const Row<T> row, Index first, double factor, double* sums) {
#pragma GCC unroll 4
  for (Index k = first; k < row.size; ++k) sums[row.columns[k]] += factor * row.values[k];
}

void scores(const Row<double>* rows, Index count, const double* weights, Index outputs,
            double* scores) {
  if (count == 0) return;
  if (!rows[0].columns) {
    if (count * outputs > 1) return dense_scores(rows, count, weights, outputs, scores);
    *scores = dot(rows[0].values, weights, rows[0].size);
    return;
  }
  for (Index i = 0; i < count; ++i) {
    if (outputs == 1) {
      scores[i] = sparse_dot(rows[i], weights);
    } else {
      sparse_scores(rows[i], weights, outputs, scores + i * outputs);
    }
  }
}

void add_rows(const Row<double>* rows, Index count, const double* coef, Index outputs,
              double* weights) {
  if (count == 0) return;
  if (!rows[0].columns) {
    if (count * outputs == 1) return add_lines(coef, &rows[0].values, 1, rows[0].size, weights);
    return dense_sums(rows, count, 0, coef, outputs, weights, rows[0].size);
  }
  for (Index i = 0; i < count; ++i) {
    if (outputs > 1) {
      add_sparse_row(rows[i], coef + i * outputs, outputs, weights);
    } else if (coef[i] != 0) {
      add_sparse_tail(rows[i], 0, coef[i], weights);
    }
  }
}

template <auto f>
double column_dot(const Row<float>& column, const double* values) {
  return column.columns ? sparse_dot<float, f>(column, values)
                        : dot<float, f>(column.values, values, column.size);
}

void add_weighted_column(const Row<float>& column, double factor, const double* __restrict weights,
                         double* __restrict sums) {
  const auto [x, rows, size] = column;
  if (!rows) {
    for (Index k = 0; k < size; ++k) sums[k] += factor * x[k] * weights[k];
    return;
  }
#pragma GCC unroll 4
  for (Index k = 0; k < size; ++k) sums[rows[k]] += factor * x[k] * weights[rows[k]];
}

void add_outer(const Row<double>* rows, Index count, const double* coef, Index first, Index last,
               double* upper, Index stride, double* scratch) {
  if (count == 0) return;
  if (rows[0].columns) {
    for (Index i = 0; i < count; ++i) {
      const Row<double> row = rows[i];
      for (Index k = 0; k < row.size && row.columns[k] < last; ++k) {
        if (row.columns[k] < first) continue;
        add_sparse_tail(row, k, coef[i] * row.values[k], upper + row.columns[k] * stride);
      }
    }
    return;
  }
  for (Index top = first; top < last; top += kOuterBand) {
    const Index height = min(last - top, kOuterBand);
    with_count<kOuterBand>(height, [&]<int Height>() {
      for (Index i = 0; i < count; ++i) {
        double scaled[Height];
        PYLINCLF_UNROLL for (int k = 0; k < Height; ++k) {
          scaled[k] = coef[i] * rows[i].values[top + k];
        }
        __builtin_memcpy(scratch + i * Height, scaled, sizeof(scaled));
      }
    });
    dense_sums(rows, count, top, scratch, height, upper + top * stride, stride);
  }
}

}  // namespace
}  // namespace pylinclf::simd
