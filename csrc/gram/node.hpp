// A node of a kernel expression. It fills one tile at a time, so no intermediate result of the
// expression ever leaves the cache.
#pragma once

#include <algorithm>

#include "gram/packing.hpp"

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
  Index height = 0;
  bool calls_python = false;

  void include(const NodeTraits& child) {
    cost += child.cost;
    tile_rows = std::max(tile_rows, child.tile_rows);
    tile_cols = std::max(tile_cols, child.tile_cols);
    height = std::max(height, child.height + 1);
    calls_python |= child.calls_python;
  }
};

class Node {
 public:
  virtual ~Node() = default;

  virtual void evaluate(const TileRequest<float>& request, simd::Tile<float> out) const = 0;
  virtual void evaluate(const TileRequest<double>& request, simd::Tile<double> out) const = 0;

  // Whether float32 has the range for this node, and leaves it errors that a sample can estimate.
  // `largest_norms` has the largest s(x, x) of each Comparison.
  virtual bool suits_single(Values largest_norms) const = 0;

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

// Products of a few such numbers stay far inside the range of float32.
inline bool is_moderate(double value) {
  constexpr double kSmallest = 1e-9, kLargest = 1e9;
  return value == 0 || (value >= kSmallest && value <= kLargest);
}

}  // namespace pylinclf
