// The Gram of an expression, computed one tile at a time. A tile is a block of kernel values that
// is small enough to stay in cache.
//
// The points of the columns are packed into strips: groups as wide as one tile, laid out for the
// SIMD loops. Each strip is then used for many rows. Threads split the rows if there are many, and
// the strips otherwise. A band is a run of neighbouring strips.
#pragma once

#include <tuple>

#include "expression.hpp"
#include "gram.hpp"

namespace pylinclf {

// The tiles of a triangle product, kept for the next. They change its time and never its result.
struct KeptTiles {
  void clear() { *this = {capacity}; }

  Index capacity = 0, used = 0;          // in bytes
  std::vector<Buffer<std::byte>> bands;  // the first few
};

class TiledGram : public Gram {
 public:
  TiledGram(const Expression& expression, Team& team);

  // Packs all rows in float32, and keeps the copy if its rounding errors are tolerable. Rows and
  // columns must be the same points.
  void try_single_precision();
  // The same for new rows against a model's, with no copy. Returns the bounds of the columns, or
  // nothing if float32 is not on offer. A row's own bound may be infinite.
  std::vector<RoundingBound> try_single_predictions();

  const Expression& expression() const { return expression_; }
  Index cols() const { return expression_.cols(); }
  Index size() const override {
    expression_.require_square();
    return expression_.rows();
  }
  double cost() const override { return root_.traits.cost; }
  bool has_cheap_rows() const override { return root_.traits.is_stored; }
  bool is_symmetric() const { return root_.traits.is_symmetric; }
  Precision fastest_precision() const override;
  std::vector<RoundingBound> rounding_bounds(Indices rows) const override;
  double product_rounding() const override;
  Vector diagonal(Indices rows) override;
  void block(Indices rows, Indices cols, Lines<float> out) override { fill(rows, cols, out); }
  void block(Indices rows, Indices cols, Lines<double> out) override { fill(rows, cols, out); }
  void product(Indices rows, Indices cols, Values coef, Index outputs, Accuracy accuracy,
               std::span<double> sums) override;
  void symmetric_product(Indices points, Values coef, Index outputs, Accuracy accuracy,
                         std::span<double> sums) override;
  RowFiller keep_columns(Indices cols, Index bytes) override;

  // As symmetric_product(), without the square block of the `first` points. If K is not symmetric,
  // their coefficients must be zero. Calls with the same points and precision may share `kept`.
  void triangle_product(Indices points, Index first, Values coef, Index outputs,
                        Precision precision, std::span<double> sums, KeptTiles* kept = nullptr);

  // All of K, from its upper triangle, so that it is exactly symmetric. A tile rounds the distance
  // from a point to itself, so the diagonal is computed apart, unless that would call Python.
  void fill_symmetric(std::span<double> matrix);

 private:
  template <class T>
  using Strips = std::vector<Strip<T>>;  // [strip][comparison]

  // Points in the form that a tile's rows take.
  template <class T>
  struct Packed {
    Indices points;
    std::vector<PackedRows<T>> operands;  // one per comparison
  };

  template <class T>
  struct TaskScratch {
    Packed<T> rows;
    Strips<T> strip;
    std::vector<Buffer<T>> spare_tiles;
    Buffer<T> tile, spare;
  };

  template <class T>
  struct Pools {
    Pool<TaskScratch<T>> tasks;
    Pool<Strips<T>> strips;
  };

  template <class T>
  void fill(Indices rows, Indices cols, Lines<T> out);
  template <class T>
  void fill_mirrored(Indices points, std::span<T* const> lines);
  template <class T>
  void multiply(Indices rows, Indices cols, Values coef, Index outputs, std::span<double> sums);
  template <class T>
  void multiply_triangle(Indices points, Index first, Values coef, Index outputs,
                         std::span<double> sums, KeptTiles& kept);

  bool has_rounding_bound() const;  // for any data
  // Packs one side's points in float32, `step` at a time, and calls shelve(chunk, packed rows).
  template <class Shelve>
  std::vector<RoundingBound> bound_side(bool is_left, Index step, Shelve shelve);

  // These call consume(tile, first row, first column) over all of K[rows, cols]. If the columns
  // are the rows from `first_diagonal_row` on, tiles well below the diagonal are left out.
  static constexpr Index kNoDiagonal = std::numeric_limits<Index>::max();
  template <class T, class Consumer>
  void share_rows(Indices rows, Indices cols, const Strip<T>* strips, Consumer consume,
                  Index first_diagonal_row = kNoDiagonal);
  template <class T, class Consumer>
  void share_rows_in_batches(Indices rows, Indices cols, Consumer consume);
  // For few rows. start(first column, width, scratch) gives a strip its consume(tile, first row).
  template <class T, class Starter>
  void share_strips(Indices rows, Indices cols, Starter start);
  template <class T, class Consumer>
  void sweep_strip(const Packed<T>& rows, Indices cols, const Strip<T>* strip,
                   TaskScratch<T>& scratch, Consumer consume) const;

  template <class T>
  void pack(Packed<T>& packed, const Matrix Comparison::* side, Indices points) const;
  template <class T>
  void pack_strips(Indices cols, Strips<T>& strips);
  template <class T>
  Index strip_width() const;
  template <class T>
  Index strip_bytes() const;
  template <class T>
  Index strips_per_batch() const;
  template <class T>
  Index tile_height() const;
  Index task_rows() const;
  void require_block(Indices rows, Indices cols, Precision precision) const;
  void require_product(Indices rows, Indices cols, Values coef, Index outputs, Precision precision,
                       Values sums) const;
  void require_points(Indices points) const;
  Index operands() const { return std::ssize(expression_.comparisons()); }

  const Expression& expression_;
  const Node& root_;
  Team& team_;
  Index dense_features_ = 0;  // of a packed row, over all comparisons
  bool has_grid_ = false;     // in float64
  std::vector<std::vector<PackedRows<float>>> single_rows_;  // [comparison][shelf]
  std::vector<RoundingBound> rounding_bounds_;               // [row], if float32 is on offer
  std::tuple<Pools<float>, Pools<double>> pools_;
  Pool<Strips<float>> kept_strips_;
};

}  // namespace pylinclf
