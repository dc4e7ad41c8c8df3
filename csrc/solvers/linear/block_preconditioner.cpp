#include "block_preconditioner.hpp"

#include "../../core/random.hpp"
#include "../../design/passes.hpp"

namespace pylinclf {
namespace {

constexpr Index kMostBytes = 56 * kMegabyte;
// Fewer rows than this for each feature leave a sampled block too far from the true one.
constexpr double kRowsPerFeature = 2, kFewestRows = 500;
// A share of the exact diagonal stands in for the features that the sample misses.
constexpr double kDiagonalShare = 0.01;
constexpr double kSmallestPivot = 1e-12;

double sample_size(const Design& design) {
  return std::max(kRowsPerFeature * design.features(), kFewestRows);
}

}  // namespace

double BlockPreconditioner::cost(const Design& design, Index outputs) {
  const double side = design.features() + 1;
  if (outputs == 1 || outputs * side * side * sizeof(double) > kMostBytes) return kInfinity;
  const double share = std::min(sample_size(design) / design.rows(), 1.0);
  return outputs * (share * design.gram_cost() + cholesky_cost(side) + kScalarCost * design.rows());
}

bool BlockPreconditioner::factor(const Design& design, ModelShape shape, double l2,
                                 const ByOutput& curvatures, const ByOutput& diagonal, Team& team) {
  const Index side = shape.features + 1;
  blocks_.resize(shape.outputs);
  std::atomic<bool> all_factored = true;
  team.run(shape.outputs, cost(design, shape.outputs), [&](Index o) {
    Vector weights = curvatures(o);
    thin_out(weights, sample_size(design), Random(o));
    const std::span<double> upper = blocks_[o].reset(side);
    add_weighted_gram(design, weights, upper, team);
    const Vector own_diagonal = diagonal(o);
    for (Index i = 0; i < side; ++i) {
      if (!shape.has_intercept) upper[i * side + shape.features] = 0;
      upper[i * (side + 1)] += kDiagonalShare * own_diagonal[i] + l2 * (i + 1 < side);
    }
    if (!blocks_[o].factor(kSmallestPivot, team)) all_factored = false;
  });
  return all_factored;
}

}  // namespace pylinclf
