// An approximate inverse Hessian for several outputs: each output's own block of it,
//
//   [X, 1]' diag(h) [X, 1] + l2 I,  where h are the rows' curvatures in that output,
//
// from a sample of the rows in which those with more curvature are likelier.
#pragma once

#include "../../design/cholesky.hpp"
#include "../../design/design.hpp"

namespace pylinclf {

class BlockPreconditioner {
 public:
  using ByOutput = std::function<Vector(Index)>;

  // The time of factor(), in multiply-adds. It is infinite if the blocks are too large.
  static double cost(const Design& design, Index outputs);

  // `curvatures` gives an output's h, and `diagonal` about the diagonal of its block. Returns false
  // if a block is not positive definite.
  bool factor(const Design& design, ModelShape shape, double l2, const ByOutput& curvatures,
              const ByOutput& diagonal, Team& team);

  // In place, on the vector whose entries at(feature, output) refers to.
  template <class At>
  void solve(At at, Team& team) const {
    const Index outputs = std::ssize(blocks_), side = blocks_[0].size();
    team.run(outputs, kStreamingCost * outputs * side * side, [&](Index o) {
      Vector part(side);
      for (Index i = 0; i < side; ++i) part[i] = at(i, o);
      blocks_[o].solve(part);
      for (Index i = 0; i < side; ++i) at(i, o) = part[i];
    });
  }

 private:
  std::vector<Cholesky> blocks_;
};

}  // namespace pylinclf
