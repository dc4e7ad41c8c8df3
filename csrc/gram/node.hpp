// A node of a kernel expression. It fills one tile at a time, so no intermediate result of the
// expression ever leaves the cache.
#pragma once

#include <algorithm>

#include "packing.hpp"
#include "rounding.hpp"

namespace pylinclf {

// The tile that is wanted, and the operands that were packed for it: one per Comparison.
template <class T>
struct TileRequest {
  Indices rows, cols;
  std::span<const PackedRows<T>> packed_rows;
  Index first_packed_row;
  std::span<const Strip<T>> strips;

  // If set, the tile is one row that holds k(x, x) for each of `cols`, which `packed_rows` hold.
  bool is_diagonal;

  // Scratch tiles, one for each level of the expression.
  std::span<Buffer<T>> spare_tiles;
};

// What a node needs from the loop around it.
struct NodeTraits {
  double cost = 1;      // rough multiply-adds per value
  Index tile_rows = 0;  // 0 for no preference
  Index tile_cols = 0;
  Index task_rows = 0;  // that a strip should meet while it is in cache
  Index height = 0;
  bool calls_python = false;
  bool is_stored = false;
  bool is_symmetric = true;    // to the last bit, which values from outside need not be
  bool sees_only_rows = true;  // its values follow from the rows of the Comparisons

  void include(const NodeTraits& child) {
    cost += child.cost;
    tile_rows = std::max(tile_rows, child.tile_rows);
    tile_cols = std::max(tile_cols, child.tile_cols);
    task_rows = std::max(task_rows, child.task_rows);
    height = std::max(height, child.height + 1);
    calls_python |= child.calls_python;
    is_symmetric &= child.is_symmetric;
    sees_only_rows &= child.sees_only_rows;
  }
};

// A row of the kernel matrix, or a column.
struct Point {
  Index index = 0;
  bool is_left = true;
};

class Node {
 public:
  virtual ~Node() = default;

  virtual void evaluate(const TileRequest<float>& request, simd::Tile<float> out) const = 0;
  virtual void evaluate(const TileRequest<double>& request, simd::Tile<double> out) const = 0;

  // The error of this node's float32 values in one row, given a summary of that row for each
  // Comparison. A node that keeps this default is evaluated in float64 only.
  virtual RoundingBound rounding_bound(Point, std::span<const RowSummary>) const {
    return kNoBound;
  }

  // A bound on the node's values for points that are at least this far apart, by the distance of
  // the expression's first Comparison.
  virtual double largest_beyond(double /*distance*/) const { return kInfinity; }

  NodeTraits traits;
};

// Implements both precisions by Derived::fill<T>.
template <class Derived>
class NodeOf : public Node {
 public:
  void evaluate(const TileRequest<float>& request, simd::Tile<float> out) const final {
    static_cast<const Derived*>(this)->fill(request, out);
  }
  void evaluate(const TileRequest<double>& request, simd::Tile<double> out) const final {
    static_cast<const Derived*>(this)->fill(request, out);
  }
};

}  // namespace pylinclf
