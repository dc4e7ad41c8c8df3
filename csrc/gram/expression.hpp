// A kernel bound to two sets of points: a tree of nodes, built from the leaves up.
#pragma once

#include <deque>

#include "sources.hpp"

namespace pylinclf {

class Expression {
 public:
  // Evaluation recurses, on threads that may have small stacks.
  static constexpr Index kMaxHeight = 256;

  Expression(Index rows, Index cols) : rows_(rows), cols_(cols) {
    require(rows >= 0 && cols >= 0, "a kernel matrix cannot have a negative size");
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  const std::deque<Comparison>& comparisons() const { return comparisons_; }

  // Each of these adds a comparison or a node, and returns its id for later calls to refer to. The
  // node that was added last is the root.
  Index compare(const Matrix& left, const Matrix& right, simd::Overlap overlap, bool is_distance);
  // The same, with threads for the pass that rows on a grid take.
  Index compare(const Matrix& left, const Matrix& right, simd::Overlap overlap, bool is_distance,
                Team& team);
  Index leaf(Index comparison_id, simd::Formula formula);
  // s(x, z) / (s(x, x) + s(z, z) - s(x, z)) for the comparison's overlap, and 1 for two empty rows.
  Index ratio(Index comparison_id, Team& team);
  Index constant(double value);
  Index mapped(Index child, simd::Formula formula);
  Index combined(Indices children, bool is_product);
  Index polynomial(Index child, Values coef);
  Index scaled(Index child, Values row_factors, Values col_factors);
  // Values from outside: see sources.hpp.
  // `is_symmetric` is a promise, to the last bit.
  Index stored(const Matrix& values, bool is_symmetric = false);
  Index function(BlockFunction block);
  Index compiled(CompiledKernel kernel, const Matrix& left, const Matrix& right, Values params);

  const Comparison& comparison(Index id) const {
    require(id >= 0 && id < std::ssize(comparisons_), "the expression has no such comparison");
    return comparisons_[id];
  }
  const Node& node(Index id) const {
    require(id >= 0 && id < std::ssize(nodes_), "the expression has no such node");
    return *nodes_[id];
  }
  const Node& root() const { return node(std::ssize(nodes_) - 1); }

  void require_square() const { require(rows_ == cols_, "the kernel matrix must be square"); }

 private:
  Index add(std::unique_ptr<Node> node);
  void require_shape(Index rows, Index cols) const {
    require(rows == rows_ && cols == cols_, "an operand does not match the kernel matrix's shape");
  }

  const Index rows_, cols_;
  std::deque<Comparison> comparisons_;  // a deque, because leaves refer to its elements
  std::vector<std::unique_ptr<Node>> nodes_;
};

// exp(-gamma ||x - z||^2), for each row x of `left` and z of `right`.
Expression rbf_kernel(const Matrix& left, const Matrix& right, double gamma);

}  // namespace pylinclf
