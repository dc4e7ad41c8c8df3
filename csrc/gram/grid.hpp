// The rows of a Comparison as small integers, if they lie on a grid, as pixels, counts and one-hot
// columns do. Their overlaps and distances are then exact, and several times as fast.
//
// Every row is checked, and its distance from its grid point is measured. That is its miss. In
// float32 the rounding bound covers it. float64 uses the grid only if each miss is no more than
// its own rounding, as that of a pixel over 255 is.
#pragma once

#include "../core/buffer.hpp"
#include "../core/team.hpp"
#include "../simd/ops.hpp"
#include "spacing.hpp"

namespace pylinclf {

class Comparison;

class Grid {
 public:
  struct Point {
    simd::GridRow row;
    double squares;  // of its levels
    double miss;     // a bound on the Euclidean distance
  };

  // Null, unless there is a grid and its tiles cost less than the comparison's own.
  static std::unique_ptr<const Grid> find(const Comparison& comparison, Indices sample, Team& team);

  const Point& point(bool is_left, Index row) const {
    return sides_[is_left && !sides_[1].points.empty()].points[row];
  }
  // The bytes of one point in a panel.
  Index panel_bytes() const { return depth * (is_bits() ? 1 : sizeof(uint32_t)); }
  bool is_bits() const { return !form->quantise; }

  const simd::GridForm* form;
  Index depth;              // of its panels
  double unit;              // of an overlap or a distance
  double cost;              // rough multiply-adds for one pair
  double largest_norm = 0;  // s(x, x), from the grid's origin
  bool is_exact = true;     // enough for float64

 private:
  class Builder;
  struct Side {
    std::vector<Point> points;
    std::vector<Buffer<uint32_t>> shelves;
  };

  Side sides_[2];  // the right one, and the left unless that is the same
};

// Some points of a Grid, as the columns of a tile.
class GridStrip {
 public:
  void pack(const Grid& grid, std::span<const simd::GridRow> points);

  template <class T>
  void fill(const Grid& grid, bool is_distance, const simd::GridRow* rows,
            simd::Tile<T> out) const {
    const simd::GridPanels panels{words_.data(), grid.depth, terms_.data(), is_distance, grid.unit};
    if constexpr (std::is_same_v<T, float>) {
      grid.form->float32(rows, panels, out);
    } else {
      grid.form->float64(rows, panels, out);
    }
  }

 private:
  Buffer<uint32_t> words_, terms_;
};

}  // namespace pylinclf
