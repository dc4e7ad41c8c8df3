// The hot loops, as a table of functions. table.cpp fills one table per instruction set, and
// ops() is the one in use. As in core/types.hpp, nothing here may have a function body.
#pragma once

#include "../core/types.hpp"

namespace pylinclf::simd {

// An overlap s(x, z) is how two rows are compared: a sum over features, of a term in their values u
// and v. The term vanishes when either is zero, which lets sparse rows skip their zeros. Each
// overlap also has a distance, s(x, x) + s(z, z) - 2 s(x, z).
enum class Overlap {
  kProduct,   // u v; its distance is the squared Euclidean one
  kMinimum,   // min(|u|, |v|) where the signs agree; its distance is L1
  kHarmonic,  // 2 u v / (u + v), for non-negative values; its distance is chi-square
};

// A profile is an elementwise function of an overlap or a distance, such as exp(scale v). They are
// listed in profiles.hpp, and numbered in that order. These two have rounding bounds in gram/.
constexpr int kPowerProfile = 0, kExpProfile = 1;

// A profile with its parameters. The default is the identity. make_formula() takes a name.
struct Formula {
  int profile = kPowerProfile;
  double scale = 1;
  double offset = 0;
  int degree = 1;
};

// A tile is a small block of kernel values that stays in cache. `width` is a whole number of
// vectors, and there is room for a whole multiple of kTileRowStep rows.
template <class T>
struct Tile {
  T* values;
  Index rows;
  Index width;
};

// Entry (i, j) is values[i * down + j * across].
template <class T>
struct Strided {
  const T* values;
  Index down, across;
};

// Part of a row-major matrix, whose rows are `stride` apart.
template <class T>
struct Block {
  T* values;
  Index rows, width, stride;
};

constexpr Index kTileRowStep = 6, kNarrowWidth = 8;
// A dense float32 overlap is summed in runs of this many features, and the runs are then added up.
// Each term of a long row then goes through far fewer roundings, which tightens the error bound.
constexpr Index kFeaturesPerRun = 64;
// A line is one contiguous row or column of kernel values. add_lines() reads this many side by
// side, so that their fetches from memory overlap.
constexpr Index kLinesAtOnce = 8;

// A panel holds a few of the points that index a tile's columns, transposed to [feature][point] so
// that one load gets a feature of several points. `depth` is the number of features. Panels follow
// each other in memory, and the last may be narrower.
template <class T>
struct Panels {
  const T* values;
  Index depth;
};

// An inverted index of the same points' rare features. The postings of feature f, entries starts[f]
// to starts[f + 1], list the points that have it.
template <class T>
struct Postings {
  struct Entry {
    Column position;
    T value;
  };
  const Column* starts;
  const Entry* entries;
};

// The working set of SMO. A riser is a variable that may increase, and a faller one that may
// decrease: see solvers/svm/box_qp.hpp. Arrays are padded to a whole number of vectors.
template <class T>
struct PairSearch {
  Index width;
  T* gradient;
  const T* diagonal;
  const T* rise_mask;  // 0 where the variable may rise, else -infinity
  const T* fall_mask;  // 0 where it may fall, else +infinity
};

template <class T>
struct Extremes {
  Index best_riser;
  T highest_riser;
  T lowest_faller;
};

template <class T>
struct TileOps {
  Index lanes;
  Index dense_panel_width;
  Index sparse_panel_width;

  // out = a row of a dense matrix, minus `origin` unless that is null
  void (*load_row)(const Matrix&, Index row, const double* origin, T* out);
  // The same for `count` rows of a column-major matrix, into rows that are `stride` apart.
  void (*load_columns)(const Matrix&, Index first, Index count, const double* origin, T* out,
                       Index stride);
  T (*self_overlap)(Overlap, const T* values, Index size);
  void (*self_overlaps)(Overlap, const Row<T>* rows, Index count, T* out);
  // panel[k][j] = rows[j][k] for one vector's worth of dense rows
  void (*transpose)(const Row<T>* rows, T* panel, Index panel_width);

  void (*dense_overlap)(Overlap, const Row<T>* rows, Panels<T>, Tile<T> out);
  void (*sparse_overlap)(Overlap, const Row<T>* rows, Panels<T>, Tile<T> out);
  void (*add_postings)(Overlap, const Row<T>* rows, Postings<T>, Tile<T> out);

  // Applies the formula in place. Given self-overlaps, it applies it to the distance.
  void (*apply)(const Formula&, const T* row_norms, const T* col_norms, Tile<T>);
  void (*apply_to_distances)(const Formula&, Tile<T>);
  // Each overlap s becomes s / (its two self-overlaps - s), and 0 / 0 counts as 1.
  void (*take_ratio)(const T* row_norms, const T* col_norms, Tile<T>);
  void (*add)(const T* terms, Tile<T>);
  void (*multiply)(const T* factors, Tile<T>);
  // lines[j][first + i] = tile[i][j], for the first `cols` columns
  void (*store_columns)(Tile<T>, Index cols, T* const* lines, Index first);
  // sums[i][o] += tile[i] . coef[o], where coef is [outputs][width]
  void (*accumulate)(Tile<T>, const T* coef, Index outputs, double* sums);
  // row_sums += tile col_factors, and col_sums += tile' row_factors, in one pass. The latter takes
  // the first `mirrored` rows only. `pass` counts the calls on one tile, which are `passes` in all.
  void (*add_both_ways)(Tile<T>, Index mirrored, const T* row_factors, const T* col_factors,
                        T* row_sums, T* col_sums, Index pass, Index passes);
  // sums += factors[j] * lines[j], for each j in turn
  void (*add_lines)(const double* factors, const T* const* lines, Index count, Index size,
                    double* sums);

  // out = left right, or out += that. `right` is [depth][out.stride]. The width is a whole number
  // of vectors; or it is 1, and then `left` must be contiguous one way, and the others entirely.
  void (*matrix_product)(Strided<T> left, const T* right, Index depth, Block<T> out, bool adds);
  // out += rows model, and sums += rows' terms, for sparse rows. The others are [feature][width].
  void (*sparse_product)(const Row<double>* rows, const T* model, Tile<T> out);
  void (*add_sparse_sums)(const Row<double>* rows, Tile<T> terms, T* sums);
  // For each sparse column x: dots[k] = x' vectors, and sums += x dots[k] unless `sums` is null.
  // The rows of those three are kNarrowWidth long.
  void (*add_column_products)(const Row<T>* columns, Index count, const T* vectors, T* dots,
                              T* sums);
  // Replaces scores by the slopes of cost * softmax loss, and returns the sum of those losses.
  // `curvatures`, unless null, gets the diagonal of each row's Hessian.
  double (*softmax_slopes)(Tile<T>, Index classes, const Index* labels, const double* costs,
                           T* curvatures);

  // gradient -= step * (riser_row - faller_row)
  Extremes<T> (*update_gradient)(const PairSearch<T>&, T step, const T* riser_row,
                                 const T* faller_row);
  // The faller whose step with `riser` improves the objective most, by second-order selection.
  Index (*best_faller)(const PairSearch<T>&, Index riser, const T* riser_row, T min_curvature);
};

// Linear algebra on float64 rows. A weight matrix is [outputs][features] for dense rows and
// [features][outputs] for sparse ones, so that the inner loop is contiguous in both.
struct RowOps {
  // scores[i][o] = rows[i] . weights[o]
  void (*scores)(const Row<double>* rows, Index count, const double* weights, Index outputs,
                 double* scores);
  // weights[o] += sum over i of coef[i][o] * rows[i]
  void (*add_rows)(const Row<double>* rows, Index count, const double* coef, Index outputs,
                   double* weights);
  // out += X in, and out += X' in, for some rows less `centre`, which may be null. X holds floats.
  // It is row-major or column-major, or else sparse with narrow indices and no centre.
  using Product = void(const Matrix& X, const double* centre, Index first, Index count,
                       const double* in, double* out);
  Product *add_product, *add_transposed_product;
  // upper += sum over i of coef[i] * rows[i] rows[i]', in rows `first` to `last` of the upper
  // triangle. Entries below the diagonal are left with any value. `scratch` holds
  // count * kOuterBand values.
  void (*add_outer)(const Row<double>* rows, Index count, const double* coef, Index first,
                    Index last, double* upper, Index stride, double* scratch);

  // norms[j] += the overlap of cols[j] with itself and, unless `overlaps` is null, overlaps[j] +=
  // its overlap with x, which has all its zeros. Both have room for whole vectors, and must start
  // at zero if the cols are dense.
  void (*add_in_place)(Overlap, const double* x, const Row<double>* cols, Index count,
                       double* overlaps, double* norms);

  // A column of X is a row of X'.
  double (*column_dot)(const Row<float>& column, const double* values);
  double (*squared_column_dot)(const Row<float>& column, const double* values);
  // sums += factor * column * weights, entry by entry
  void (*add_weighted_column)(const Row<float>& column, double factor, const double* weights,
                              double* sums);

  double (*dot)(const double* a, const double* b, Index size);
  void (*exp)(double* values, Index size);
  // For each t: log(1 + e^t), and its first and second derivatives.
  void (*softplus)(const double* t, Index size, double* value, double* slope, double* curvature);
  // The largest magnitude in a contiguous array, or NaN if it holds one.
  double (*max_magnitude)(const void* values, int value_bytes, Index size);
  // Bit k tells whether entry k of a contiguous array of at most 64 is other than zero.
  uint64_t (*nonzero_bits)(const void* values, int value_bytes, Index size);
};

// The margin losses that have a vector form. See losses/margin_losses.hpp for their formulas.
enum class MarginKind { kNone, kLogistic, kSquaredHinge, kSquared };

// On tiles with a column for each output. Their width may also be 1.
struct ColumnOps {
  // dots[j] = a[:, j] . b[:, j]
  void (*dots)(const float* a, Tile<float> b, float* dots);
  // sums[:, j] += factors[j] * terms[:, j]
  void (*add_scaled)(const float* factors, const float* terms, Tile<float> sums);
  // Replaces scores by slopes, and sets totals[j] to column j's loss. `signed_costs` holds y c for
  // each entry. `curvatures` may be null. The width is not 1.
  void (*margin_slopes)(MarginKind, Tile<float>, const float* signed_costs, float* curvatures,
                        float* totals);
  // Each row's highest column, if all others are more than its `lead` behind, and otherwise -1.
  void (*clear_winners)(Tile<float>, Index outputs, const float* leads, Index* winners);
};

constexpr Index kOuterBand = kTileRowStep;

// A point on a grid, as integer levels: words that each hold a few, or the features that are set.
struct GridRow {
  const uint32_t* items;
  uint32_t size;
  uint32_t row_term, col_term;  // its share of each result, as a tile's row and as its column
};

// With d the dot product of their items, the value of a row and a column is `unit` times their two
// terms plus d, or minus 2 d for a distance. That integer must be under 2^31.
struct GridPanels {
  const uint32_t* words;
  Index depth;  // items of one point
  const uint32_t* terms;
  bool is_distance;
  double unit;
};

// Of one row's levels, each the nearest whole number of steps.
struct Levels {
  double sum, squares;
  double squared_misses;   // of the values themselves
  double lowest, highest;  // with zero among them
};

// One width of integer. It has no loops if the instruction set would gain nothing by it.
struct GridForm {
  uint32_t bias;  // which the panels subtract from each item
  Index panel_width;
  // Writes each level less `lowest`. The values are padded with zeros to whole vectors.
  Levels (*quantise)(const double* values, Index size, double step, int32_t lowest,
                     uint32_t* words);
  void (*pack)(const GridRow* points, Index count, Index depth, uint32_t* panels);
  void (*float32)(const GridRow* rows, GridPanels, Tile<float> out);
  void (*float64)(const GridRow* rows, GridPanels, Tile<double> out);
};

struct GridOps {
  GridForm bits, bytes, shorts;
};

struct Ops {
  const char* name;
  const char* const* profile_names;  // by number
  int profile_count;
  TileOps<float> float32;
  TileOps<double> float64;
  RowOps rows;
  ColumnOps columns;
  GridOps grids;
};

}  // namespace pylinclf::simd
