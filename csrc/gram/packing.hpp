// Packing copies points into the layout that the SIMD loops read. The points of a tile's rows
// become PackedRows, and those of its columns a Strip of panels (see simd/ops.hpp).
#pragma once

#include "../core/buffer.hpp"
#include "comparison.hpp"
#include "rounding.hpp"

namespace pylinclf {

template <class T>
class PackedRows {
 public:
  // Converts rows of one side of the comparison. Rows that need no change are not copied.
  void pack(const Comparison& comparison, const Matrix& side, Indices rows);

  // For Strip::compare_in_place(), which can read float64 rows with their zeros or without, and
  // finds their norms itself.
  void leave_in_place(const Comparison& comparison, const Matrix& side, Indices rows);

  // Points to rows that are already packed, in shelves: chunks of 2^shelf_bits rows each.
  void borrow(std::span<const PackedRows> shelves, int shelf_bits, Indices rows);

  // s(x, x) of the i-th row.
  T self_overlap(const Comparison& comparison, Index i) const;

  // Writes out the zeros of sparse rows, for Strip::compare_in_place(). They are then dense rows,
  // of all the slots and of all the features.
  void spread(const Comparison& comparison);

  std::vector<Row<T>> frequent;        // the features that are in the panels, by slot
  std::vector<Row<T>> rare;            // the others, if the comparison has any
  std::vector<T> norms;                // s(x, x), if the comparison is a distance
  std::vector<simd::GridRow> on_grid;  // in place of all three, if it has a grid

 private:
  void pack_dense(const Comparison& comparison, const Matrix& side, Indices rows);
  void pack_sparse(const Comparison& comparison, const Matrix& side, Indices rows);

  Buffer<T> values_, rare_values_, spread_values_;
  Buffer<Column> columns_, rare_columns_;
};

// What the rounding errors of the i-th row depend on.
RowSummary summarise_row(const Comparison& comparison, const PackedRows<float>& rows, Index i);
RowSummary summarise_row(const Grid& grid, const Grid::Point& point);

template <class T>
class Strip {
 public:
  // Pads the rows to a whole number of vectors by repeating the first.
  void pack(const Comparison& comparison, const PackedRows<T>& rows);

  // The same in float64 with no panels, which a few rows would not repay. It finds the overlaps at
  // once, so it serves only `few_rows`, which must be spread().
  void compare_in_place(const Comparison& comparison, const PackedRows<T>& few_rows,
                        const PackedRows<T>& rows);

  // out = the overlaps of `rows`, from `first` on, with this strip.
  void overlaps(const Comparison& comparison, const PackedRows<T>& rows, Index first,
                simd::Tile<T> out) const;

  std::vector<T> norms;
  T largest_norm = 0;
  GridStrip on_grid;  // in place of everything else, if the comparison has a grid

 private:
  void pad_norms();
  void index_rare_features(const Comparison& comparison, const PackedRows<T>& rows);

  std::vector<T> known_overlaps_;  // [row][column], in place of panels
  Buffer<T> panels_;
  std::vector<Column> starts_;
  Buffer<typename simd::Postings<T>::Entry> entries_;
};

}  // namespace pylinclf
