// A kernel bound to two sets of points: a tree of nodes, built from the leaves up.
#pragma once

#include <deque>

#include "gram/node.hpp"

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

  // Both return the id of what they added.
  Index add(Comparison comparison) {
    require_shape(comparison.left.rows, comparison.right.rows);
    comparisons_.push_back(std::move(comparison));
    return std::ssize(comparisons_) - 1;
  }
  Index add(std::unique_ptr<Node> node) {
    require(node->traits.height < kMaxHeight, "the kernel expression is nested too deeply");
    nodes_.push_back(std::move(node));
    return std::ssize(nodes_) - 1;
  }

  const Comparison& comparison(Index id) const {
    require(id >= 0 && id < std::ssize(comparisons_), "the expression has no such comparison");
    return comparisons_[id];
  }
  const Node& node(Index id) const {
    require(id >= 0 && id < std::ssize(nodes_), "the expression has no such node");
    return *nodes_[id];
  }
  const Node& root() const { return node(std::ssize(nodes_) - 1); }

  void require_shape(Index rows, Index cols) const {
    require(rows == rows_ && cols == cols_, "an operand does not match the kernel matrix's shape");
  }

 private:
  const Index rows_, cols_;
  std::deque<Comparison> comparisons_;  // a deque, because leaves refer to its elements
  std::vector<std::unique_ptr<Node>> nodes_;
};

}  // namespace pylinclf
