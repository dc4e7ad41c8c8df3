// The loops that pack rows and compute their overlaps (see ops.hpp), for dense and sparse rows.
#pragma once

#include "math.hpp"

namespace pylinclf::simd {
namespace {

// A term works on vectors and, for postings, on scalars.
struct ProductTerm {
  template <class T, class V>
  static PYLINCLF_INLINE V of(V u, V v) {
    return u * v;
  }
};

struct MinimumTerm {
  template <class T, class V>
  static PYLINCLF_INLINE V of(V u, V v) {
    const V clamped = min(max(v, min(u, V{})), max(u, V{}));
    if constexpr (sizeof(V) == sizeof(T)) {
      return clamped < 0 ? -clamped : clamped;
    } else {
      return abs(clamped);
    }
  }
};

struct HarmonicTerm {
  template <class T, class V>
  static PYLINCLF_INLINE V of(V u, V v) {
    return (u + u) * v / max(u + v, Format<T>::kTiny - V{});  // 0 / 0 counts as 0
  }
};

template <class Body>
PYLINCLF_INLINE void with_term(Overlap overlap, Body&& body) {
  switch (overlap) {
    case Overlap::kProduct:
      return body(ProductTerm{});
    case Overlap::kMinimum:
      return body(MinimumTerm{});
    case Overlap::kHarmonic:
      return body(HarmonicTerm{});
  }
}

// Sparse rows read different parts of a panel, and so cannot share loads. Their register tile is
// one row of this many vectors.
constexpr int kSparseTileVectors = 8;

template <class Term, class T, int Rows, int Vectors>
void dense_register_tile(const Row<T>* rows, Index count, const T* panel, Index depth, T* out,
                         Index stride) {
  const T* row[Rows];
  PYLINCLF_UNROLL for (int r = 0; r < Rows; ++r) row[r] = rows[r < count ? r : 0].values;
  const auto sum_run = [&](Index begin, Index end, auto write) __attribute__((always_inline)) {
    Vec<T> sums[Rows][Vectors] = {};
    for (Index k = begin; k < end; ++k, panel += Vectors * kLanes<T>) {
      Vec<T> columns[Vectors];
      PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) columns[v] = load(panel + v * kLanes<T>);
      PYLINCLF_UNROLL for (int r = 0; r < Rows; ++r) {
        const Vec<T> value = splat(row[r][k]);
        PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) {
          sums[r][v] += Term::template of<T>(value, columns[v]);
        }
      }
    }
    PYLINCLF_UNROLL for (int r = 0; r < Rows; ++r) {
      PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) {
        write(out + r * stride + v * kLanes<T>, sums[r][v]);
      }
    }
  };
  const Index run = sizeof(T) == 4 ? min(depth, kFeaturesPerRun) : depth;
  sum_run(0, run, [](T* to, Vec<T> sum) { store(to, sum); });
  for (Index k = run; k < depth; k += run) {
    sum_run(k, min(k + run, depth), [](T* to, Vec<T> sum) { store(to, load(to) + sum); });
  }
}

template <class Term, class T, int Vectors>
PYLINCLF_INLINE void sparse_register_tile(const Row<T>& row, const T* panel, T* out) {
  Vec<T> sums[Vectors] = {};
  for (Index k = 0; k < row.size; ++k) {
    const Vec<T> value = splat(row.values[k]);
    const T* columns = panel + Index{row.columns[k]} * (Vectors * kLanes<T>);
    PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) {
      sums[v] += Term::template of<T>(value, load(columns + v * kLanes<T>));
    }
  }
  PYLINCLF_UNROLL for (int v = 0; v < Vectors; ++v) store(out + v * kLanes<T>, sums[v]);
}

// Calls body.operator()<Term, Vectors>(panel, first column) for each panel.
template <int PanelVectors, class T, class Body>
PYLINCLF_INLINE void for_each_panel(Overlap overlap, Panels<T> panels, Index width, Body&& body) {
  with_term(overlap, [&]<class Term>(Term) {
    for (Index first = 0; first < width; first += PanelVectors * kLanes<T>) {
      with_count<PanelVectors>((width - first) / kLanes<T>, [&]<int Vectors>() {
        body.template operator()<Term, Vectors>(panels.values + first * panels.depth, first);
      });
    }
  });
}

template <class T>
void dense_overlap(Overlap overlap, const Row<T>* rows, Panels<T> panels, Tile<T> out) {
  for_each_panel<kTileVectors>(
      overlap, panels, out.width, [&]<class Term, int Vectors>(const T* panel, Index first) {
        for (Index i = 0; i < out.rows; i += kTileRowStep) {
          // One row alone is common enough, in prediction, to have a tile of its own.
          const auto tile = out.rows - i == 1 ? dense_register_tile<Term, T, 1, Vectors>
                                              : dense_register_tile<Term, T, kTileRowStep, Vectors>;
          tile(rows + i, out.rows - i, panel, panels.depth, out.values + i * out.width + first,
               out.width);
        }
      });
}

template <class T>
void sparse_overlap(Overlap overlap, const Row<T>* rows, Panels<T> panels, Tile<T> out) {
  for_each_panel<kSparseTileVectors>(overlap, panels, out.width,
                                     [&]<class Term, int Vectors>(const T* panel, Index first) {
                                       for (Index i = 0; i < out.rows; ++i) {
                                         sparse_register_tile<Term, T, Vectors>(
                                             rows[i], panel, out.values + i * out.width + first);
                                       }
                                     });
}

template <class T>
void add_postings(Overlap overlap, const Row<T>* rows, Postings<T> postings, Tile<T> out) {
  // The lists are short and scattered, so their two dependent loads are requested well ahead.
  constexpr Index kAhead = 6;
  with_term(overlap, [&]<class Term>(Term) {
    for (Index i = 0; i < out.rows; ++i) {
      const Row<T> row = rows[i];
      T* sums = out.values + i * out.width;
      for (Index k = 0; k < row.size; ++k) {
        if (k + 2 * kAhead < row.size) {
          __builtin_prefetch(postings.starts + row.columns[k + 2 * kAhead]);
        }
        if (k + kAhead < row.size) {
          __builtin_prefetch(postings.entries + postings.starts[row.columns[k + kAhead]]);
        }
        const T value = row.values[k];
        const auto* end = postings.entries + postings.starts[row.columns[k] + 1];
        for (auto* entry = postings.entries + postings.starts[row.columns[k]]; entry < end;
             ++entry) {
          sums[entry->position] += Term::template of<T>(value, entry->value);
        }
      }
    }
  });
}

template <class Term, class T>
PYLINCLF_INLINE T sum_own_terms(const T* values, Index size) {
  constexpr int n = kLanes<T>;
  Vec<T> sums[kChains] = {};
  const auto term = [](Vec<T> chunk) { return Term::template of<T>(chunk, chunk); };
  Index k = 0;
  for (; k + kChains * n <= size; k += kChains * n) {
    PYLINCLF_UNROLL for (int c = 0; c < kChains; ++c) sums[c] += term(load(values + k + c * n));
  }
  for (; k + n <= size; k += n) sums[0] += term(load(values + k));
  if (k < size && size >= n) {
    // The last whole vector, less the lanes that are counted, loads faster than a partial one.
    sums[1] += term(lane_numbers<T>() >= int(k + n - size) ? load(values + size - n) : Vec<T>{});
  } else if (k < size) {
    sums[1] += term(load_first(values, size));
  }
  return sum_lanes(sum_chains(sums));
}

template <class T>
void self_overlaps(Overlap overlap, const Row<T>* rows, Index count, T* out) {
  with_term(overlap, [&]<class Term>(Term) {
    for (Index i = 0; i < count; ++i) {
      __builtin_prefetch(rows[min(i + 2 * kChains, count - 1)].values);
      out[i] = sum_own_terms<Term>(rows[i].values, rows[i].size);
    }
  });
}

template <class T>
T self_overlap(Overlap overlap, const T* values, Index size) {
  const Row<T> row{values, nullptr, size};
  T sum = 0;
  self_overlaps(overlap, &row, 1, &sum);
  return sum;
}

template <class T, class Source>
void convert_row(const Source* __restrict from, Index size, Index stride,
                 const double* __restrict origin, T* __restrict out) {
  if (stride == 1 && origin) {
    for (Index k = 0; k < size; ++k) out[k] = from[k] - origin[k];
  } else if (stride == 1) {
    for (Index k = 0; k < size; ++k) out[k] = from[k];
  } else {
    for (Index k = 0; k < size; ++k) out[k] = from[k * stride] - (origin ? origin[k] : 0);
  }
}

template <class T>
void load_row(const Matrix& matrix, Index row, const double* origin, T* out) {
  const auto convert = [&](const auto* values) {
    convert_row(values + row * matrix.row_stride, matrix.cols, matrix.col_stride, origin, out);
  };
  with_type(matrix.values, matrix.value_bytes, convert);
}

// Alternates the lanes of a and b, from lane `First` on.
template <int First, class V>
PYLINCLF_INLINE V interleave(V a, V b) {
  constexpr int n = sizeof(a) / sizeof(a[0]);
#define PAIR(i) First + (i), n + First + (i)
  if constexpr (n == 2) return __builtin_shufflevector(a, b, PAIR(0));
  if constexpr (n == 4) return __builtin_shufflevector(a, b, PAIR(0), PAIR(1));
  if constexpr (n == 8) return __builtin_shufflevector(a, b, PAIR(0), PAIR(1), PAIR(2), PAIR(3));
  if constexpr (n == 16) {
    return __builtin_shufflevector(a, b, PAIR(0), PAIR(1), PAIR(2), PAIR(3), PAIR(4), PAIR(5),
                                   PAIR(6), PAIR(7));
  }
#undef PAIR
}

// log2(n) perfect shuffles transpose an n x n block.
template <class T>
PYLINCLF_INLINE void transpose_square(Vec<T> (&square)[kLanes<T>]) {
  constexpr int n = kLanes<T>;
  PYLINCLF_UNROLL for (int round = 0; round < __builtin_ctz(n); ++round) {
    Vec<T> mixed[n];
    PYLINCLF_UNROLL for (int i = 0; i < n / 2; ++i) {
      mixed[2 * i] = interleave<0>(square[i], square[i + n / 2]);
      mixed[2 * i + 1] = interleave<n / 2>(square[i], square[i + n / 2]);
    }
    PYLINCLF_UNROLL for (int i = 0; i < n; ++i) square[i] = mixed[i];
  }
}

template <class T>
void transpose(const Row<T>* rows, T* panel, Index panel_width) {
  constexpr int n = kLanes<T>;
  const Index depth = rows[0].size;
  Vec<T> square[n];
  Index k = 0;
  for (; k + n <= depth; k += n) {
    PYLINCLF_UNROLL for (int j = 0; j < n; ++j) square[j] = load(rows[j].values + k);
    transpose_square<T>(square);
    PYLINCLF_UNROLL for (int j = 0; j < n; ++j) store(panel + (k + j) * panel_width, square[j]);
  }
  if (k == depth) return;
  PYLINCLF_UNROLL for (int j = 0; j < n; ++j) square[j] = load_first(rows[j].values + k, depth - k);
  transpose_square<T>(square);
  for (int j = 0; k + j < depth; ++j) store(panel + (k + j) * panel_width, square[j]);
}

template <class T>
void store_columns(Tile<T> tile, Index cols, T* const* lines, Index first) {
  constexpr int n = kLanes<T>;
  for (Index j = 0; j < cols; j += n) {
    Index i = 0;
    for (; i + n <= tile.rows && j + n <= cols; i += n) {
      Vec<T> square[n];
      PYLINCLF_UNROLL for (int k = 0; k < n; ++k) {
        square[k] = load(tile.values + (i + k) * tile.width + j);
      }
      transpose_square<T>(square);
      PYLINCLF_UNROLL for (int k = 0; k < n; ++k) store(lines[j + k] + first + i, square[k]);
    }
    for (; i < tile.rows; ++i) {
      for (Index k = j; k < min(j + n, cols); ++k)
        lines[k][first + i] = tile.values[i * tile.width + k];
    }
  }
}

}  // namespace
}  // namespace pylinclf::simd
