// A leaf of a kernel expression: a profile, such as exp(scale v), of an overlap or a distance v.
#pragma once

#include <cmath>

#include "../simd/dispatch.hpp"
#include "node.hpp"

namespace pylinclf {

class Leaf : public NodeOf<Leaf> {
 public:
  Leaf(const Comparison& comparison, Index comparison_id, simd::Formula formula)
      : comparison_(comparison), id_(comparison_id), formula_(formula) {
    traits.cost = comparison.cost() + kProfileCost;
    if (comparison.skips_zeros || comparison.depth > kShallowPanel)
      traits.tile_rows = kDeepTileRows;
    if (!comparison.skips_zeros && comparison.depth > kShallowPanel)
      traits.tile_cols = kDeepTileCols;
    if (const Grid* grid = comparison.grid<double>()) {
      traits.tile_cols = 0;
      // A row of bits reads only a few lines of its panel, so it takes many to repay fetching them.
      if (grid->is_bits()) {
        traits.tile_rows = 0;
        traits.task_rows = round_up(grid->depth / 2, simd::kTileRowStep);
      }
    } else if (comparison.has_rare_features()) {
      traits.tile_cols = kIndexedTileCols;
      traits.tile_rows = kDeepTileRows / 2;
    }
  }

  template <class T>
  void fill(const TileRequest<T>& request, simd::Tile<T> out) const {
    const auto& ops = simd::tile_ops<T>();
    const PackedRows<T>& rows = request.packed_rows[id_];
    const Grid* grid = comparison_.grid<T>();
    if (request.is_diagonal) {
      std::fill_n(out.values, out.width, 0);
      for (Index j = 0; !comparison_.is_distance && j < std::ssize(request.cols); ++j) {
        out.values[j] = grid ? grid->point(false, request.cols[j]).squares * grid->unit
                             : rows.self_overlap(comparison_, j);
      }
      return ops.apply(formula_, nullptr, nullptr, out);
    }

    const Strip<T>& strip = request.strips[id_];
    if (grid) {
      strip.on_grid.fill(*grid, comparison_.is_distance, &rows.on_grid[request.first_packed_row],
                         out);
      if (sizeof(T) == 8 && comparison_.is_distance && !grid->is_bits() &&
          may_cancel(2 * grid->largest_norm))
        recompute_near_grid_points(*grid, request, out);
      return comparison_.is_distance ? ops.apply_to_distances(formula_, out)
                                     : ops.apply(formula_, nullptr, nullptr, out);
    }
    strip.overlaps(comparison_, rows, request.first_packed_row, out);
    if (!comparison_.is_distance) return ops.apply(formula_, nullptr, nullptr, out);

    const T* row_norms = &rows.norms[request.first_packed_row];
    // In float32, rounding_bound() accounts for the cancellation.
    if (sizeof(T) == 4 ||
        !may_cancel(*std::max_element(row_norms, row_norms + out.rows) + strip.largest_norm)) {
      return ops.apply(formula_, row_norms, strip.norms.data(), out);
    }
    ops.apply(simd::Formula{}, row_norms, strip.norms.data(), out);
    recompute_small_distances(
        request, [&](Index i, Index j) { return row_norms[i] + strip.norms[j]; }, out);
    ops.apply_to_distances(formula_, out);
  }

  RoundingBound rounding_bound(Point, std::span<const RowSummary> summaries) const override {
    const auto [profile, scale, offset, degree] = formula_;
    if (comparison_.is_distance) {
      return profile == simd::kExpProfile ? bound_of_decay(summaries[id_], -scale) : kNoBound;
    }
    // A negative offset cancels digits, and the bound would be too loose to be of use.
    if (profile != simd::kPowerProfile || offset < 0) return kNoBound;
    return bound_of_power(bound_of_overlap(summaries[id_]), scale, offset, degree);
  }

  double largest_beyond(double distance) const override {
    const bool decays =
        comparison_.is_distance && formula_.profile == simd::kExpProfile && formula_.scale < 0;
    return decays && id_ == 0 ? std::exp(formula_.scale * distance) : kInfinity;
  }

 private:
  // An exponential, in multiply-adds.
  static constexpr double kProfileCost = 12;
  // Panels with more features outgrow the first-level cache, so each load must serve more rows.
  static constexpr Index kShallowPanel = 128, kDeepTileRows = 96;
  // A narrow strip of them is still in the second-level cache when it has been packed.
  static constexpr Index kDeepTileCols = 32;
  // A look-up in the inverted index misses the cache, and pays only if it finds a long list. Such
  // a tile has fewer rows, to stay in the second-level cache.
  static constexpr Index kIndexedTileCols = 2048;
  // A distance computed as s(x, x) + s(z, z) - 2 s(x, z) is off by a few roundings of the two
  // norms. Where that could cost a kernel value over three digits, it is recomputed directly.
  static constexpr double kTolerableLoss = 1e3;

  bool may_cancel(double norms) const {
    return formula_.profile != simd::kExpProfile ||
           !(std::abs(formula_.scale) * norms <= kTolerableLoss);
  }

  template <class T>
  void recompute_small_distances(const TileRequest<T>& request, auto norms_at,
                                 simd::Tile<T> distances) const {
    for (Index i = 0; i < distances.rows; ++i) {
      T* row = distances.values + i * distances.width;
      for (Index j = 0; j < std::ssize(request.cols); ++j) {
        const double norms = norms_at(i, j);
        if (!(row[j] * kTolerableLoss > norms) && may_cancel(norms)) {
          row[j] = comparison_.exact_distance(request.rows[i], request.cols[j]);
        }
      }
    }
  }

  // Two rows may share a grid point and yet differ in their last bits.
  template <class T>
  void recompute_near_grid_points(const Grid& grid, const TileRequest<T>& request,
                                  simd::Tile<T> distances) const {
    const auto norm = [&](bool is_left, Index k) {
      return grid.point(is_left, (is_left ? request.rows : request.cols)[k]).squares * grid.unit;
    };
    double of_rows = 0, of_cols = 0;
    for (Index i = 0; i < distances.rows; ++i) of_rows = std::max(of_rows, norm(true, i));
    for (Index j = 0; j < std::ssize(request.cols); ++j)
      of_cols = std::max(of_cols, norm(false, j));
    if (!may_cancel(of_rows + of_cols)) return;
    recompute_small_distances(
        request, [&](Index i, Index j) { return norm(true, i) + norm(false, j); }, distances);
  }

  const Comparison& comparison_;
  const Index id_;
  const simd::Formula formula_;
};

}  // namespace pylinclf
