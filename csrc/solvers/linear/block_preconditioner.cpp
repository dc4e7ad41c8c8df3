#include "block_preconditioner.hpp"

#include "../../core/random.hpp"
#include "../../design/passes.hpp"

namespace pylinclf {
namespace {

constexpr Index kMostBytes = 56 * kMegabyte;
// Fewer rows than this for each feature leave a sampled block too far from the true one.
constexpr double kRowsPerFeature = 2, kFewestRows = 1000;
// A share of the exact diagonal stands in for the features that the sample misses.
constexpr double kDiagonalShare = 0.01;
constexpr double kSmallestPivot = 1e-12;

double sample_size(ModelShape shape) {
  return std::max(kRowsPerFeature * shape.features, kFewestRows);
}

}  // namespace

double BlockPreconditioner::cost_in_products(const LossSum& data) {
  const auto* rows = dynamic_cast<const RowLossSum*>(&data);
  const double side = data.shape.features + 1, outputs = data.shape.outputs;
  if (!rows || outputs == 1 || outputs * side * side * sizeof(double) > kMostBytes)
    return kInfinity;
  const double share = std::min(sample_size(data.shape) / rows->design.rows(), 1.0);
  return 1 + outputs * (share * rows->design.gram_cost() + cholesky_cost(side)) /
                 data.costs().hessian_product;
}

bool BlockPreconditioner::factor(LossSum& data, double l2, Values diagonal, Team& team) {
  const auto& rows = dynamic_cast<const RowLossSum&>(data);
  const ModelShape shape = data.shape;
  const Index side = shape.features + 1;
  blocks_.resize(shape.outputs);
  std::atomic<bool> all_factored = true;
  team.run(shape.outputs, cost_in_products(data) * data.costs().hessian_product, [&](Index o) {
    Vector weights(rows.design.rows());
    for (Index row = 0; row < std::ssize(weights); ++row) {
      weights[row] = rows.loss.hessian_entry(row, &rows.curvatures[row * shape.outputs], o, o);
    }
    thin_out(weights, sample_size(shape), Random(o));
    const std::span<double> upper = blocks_[o].reset(side);
    add_weighted_gram(rows.design, weights, upper, team);
    for (Index i = 0; i < side; ++i) {
      if (!shape.has_intercept) upper[i * side + shape.features] = 0;
      upper[i * (side + 1)] += kDiagonalShare * diagonal[shape.index(i, o)] + l2 * (i + 1 < side);
    }
    if (!blocks_[o].factor(kSmallestPivot, team)) all_factored = false;
  });
  return all_factored;
}

void BlockPreconditioner::solve(ModelShape shape, std::span<double> vector, Team& team) const {
  const Index side = shape.features + 1;
  team.run(shape.outputs, kStreamingCost * shape.outputs * side * side, [&](Index o) {
    Vector part(side);
    for (Index i = 0; i < side; ++i) part[i] = vector[shape.index(i, o)];
    blocks_[o].solve(part);
    for (Index i = 0; i < side; ++i) vector[shape.index(i, o)] = part[i];
  });
}

}  // namespace pylinclf
