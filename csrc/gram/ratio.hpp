// An overlap as a share of what its two rows cover: s(x, z) / (s(x, x) + s(z, z) - s(x, z)). For
// the product that is Tanimoto's kernel, and for the minimum MinMax (Ralaivola et al., 2005).
#pragma once

#include "algebra.hpp"
#include "row_reading.hpp"

namespace pylinclf {

class Ratio : public NodeOf<Ratio> {
 public:
  Ratio(const Node& overlap, const Comparison& comparison, Team& team)
      : overlap_(overlap),
        col_norms_(norms_of(comparison, comparison.right, team)),
        row_norms_(is_same_view(comparison.left, comparison.right)
                       ? col_norms_
                       : norms_of(comparison, comparison.left, team)) {
    require(!comparison.is_distance, "a ratio is of an overlap, and not of a distance");
    traits.include(overlap.traits);
  }

  template <class T>
  void fill(const TileRequest<T>& request, simd::Tile<T> out) const {
    if (request.is_diagonal) return void(std::fill_n(out.values, out.width, 1));
    overlap_.evaluate(request, out);
    T* const of_cols = request.spare_tiles[traits.height].reserve(out.width + out.rows);
    T* const of_rows = of_cols + out.width;
    std::fill(of_cols + request.cols.size(), of_rows, 0);
    std::ranges::transform(request.cols, of_cols, [&](Index col) { return col_norms_[col]; });
    std::ranges::transform(request.rows, of_rows, [&](Index row) { return row_norms_[row]; });
    simd::tile_ops<T>().take_ratio(of_rows, of_cols, out);
  }

  RoundingBound rounding_bound(Point point, std::span<const RowSummary> summaries) const override {
    return bound_of_ratio(overlap_.rounding_bound(point, summaries),
                          (point.is_left ? row_norms_ : col_norms_)[point.index]);
  }

 private:
  static Vector norms_of(const Comparison& comparison, const Matrix& side, Team& team) {
    Vector norms(side.rows);
    const bool is_product = comparison.overlap == simd::Overlap::kProduct;
    team.run_ranges(
        side.rows, kTaskRows, kStreamingCost * stored_entries(side), [&](Index begin, Index end) {
          for (Index row = begin; row < end; ++row) {
            double norm = 0;
            bool is_empty = true;
            for_each_nonzero(side, row, [&](Index, double value) {
              norm += is_product ? value * value : std::abs(value);
              is_empty = false;
            });
            require_in_range(is_empty || (norm > 1e-280 && norm < 1e300),
                             "the magnitude of a row is too extreme for this kernel. Scale X");
            norms[row] = norm;
          }
        });
    return norms;
  }

  const Node& overlap_;
  const Vector col_norms_, row_norms_;
};

}  // namespace pylinclf
