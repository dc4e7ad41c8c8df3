#include "loss_sum.hpp"

#include "../design/passes.hpp"
#include "../simd/dispatch.hpp"

namespace pylinclf {

RowLossSum::RowLossSum(const Design& rows, const Loss& row_loss, bool has_intercept, Team& team)
    : LossSum(rows.shape(row_loss.outputs, has_intercept)),
      design(rows),
      loss(row_loss),
      scores(rows.rows() * shape.outputs),
      slopes(scores.size()),
      curvatures(scores.size()),
      team_(team) {}

PassCosts pass_costs(const Design& design, Index outputs) {
  const double blocks = outputs * (outputs + 1) / 2;
  constexpr double kThereAndBack = 1.5;  // the product with X' finds its rows in the cache
  return {kThereAndBack * design.product_cost(outputs), blocks * design.gram_cost()};
}

double RowLossSum::evaluate(Values model, std::span<double> gradient) {
  const auto to_slopes = [&](Index first, Index count, double* values) {
    const Index at = first * shape.outputs;
    std::copy_n(values, count * shape.outputs, &scores[at]);
    const double value = loss.evaluate(first, count, &scores[at], values, &curvatures[at]);
    std::copy_n(values, count * shape.outputs, &slopes[at]);
    return value;
  };
  return sum_transformed(design, shape, model, to_slopes, gradient, team_);
}

void RowLossSum::move_to(Values model) {
  compute_scores(design, shape, model, scores, team_);
  loss.evaluate(0, design.rows(), scores.data(), slopes.data(), curvatures.data());
}

void RowLossSum::hessian_product(Values vector, std::span<double> out) {
  const auto apply = [&](Index first, Index count, double* values) {
    loss.apply_hessians(first, count, &curvatures[first * shape.outputs], values);
    return 0.0;
  };
  sum_transformed(design, shape, vector, apply, out, team_);
}

void RowLossSum::hessian_diagonal(std::span<double> out) {
  const auto fill = [&](Index first, Index count, double* coef) {
    for (Index row = first; row < first + count; ++row) {
      for (Index o = 0; o < shape.outputs; ++o) {
        *coef++ = loss.hessian_entry(row, &curvatures[row * shape.outputs], o, o);
      }
    }
    return 0.0;
  };
  sum_transformed(design, shape, {}, fill, out, team_, Entries::kSquared);
}

void RowLossSum::add_hessian(std::span<double> upper) {
  if (shape.outputs == 1) return add_weighted_gram(design, curvatures, upper, team_);

  // One weighted Gram matrix for each pair of outputs. No two write the same entry.
  const Index side = shape.features + 1, outputs = shape.outputs;
  team_.run(outputs, costs().hessian, [&](Index a) {
    Vector weights(design.rows()), block;
    for (Index b = a; b < outputs; ++b) {
      for (Index row = 0; row < design.rows(); ++row) {
        weights[row] = loss.hessian_entry(row, &curvatures[row * outputs], a, b);
      }
      block.assign(side * side, 0);
      add_weighted_gram(design, weights, block, team_);
      for (Index f = 0; f < side; ++f) {
        for (Index g = a == b ? f : 0; g < side; ++g) {
          const Index i = shape.index(f, a), j = shape.index(g, b);
          upper[std::min(i, j) * shape.size() + std::max(i, j)] +=
              block[std::min(f, g) * side + std::max(f, g)];
        }
      }
    }
  });
}

void RowLossSum::aim(Values direction) {
  direction_scores_.resize(scores.size());
  compute_scores(design, shape, direction, direction_scores_, team_);
}

LinePoint RowLossSum::along(double length) {
  return loss.along(scores, direction_scores_, length, team_);
}

double RowLossSum::dual_sums(Values factors, std::span<double> correlation) {
  const auto fill = [&](Index first, Index count, double* coef) {
    std::copy_n(&slopes[first * shape.outputs], count * shape.outputs, coef);
    return loss.scale_to_dual(first, count, factors, coef);
  };
  if (!correlation.empty()) return sum_transformed(design, shape, {}, fill, correlation, team_);
  const Index task_rows = design.block_rows();
  Vector parts(ceil_div(design.rows(), task_rows));
  team_.run_ranges(design.rows(), task_rows, kScalarCost * slopes.size(),
                   [&](Index begin, Index end) {
                     parts[begin / task_rows] =
                         fill(begin, end - begin, Vector((end - begin) * shape.outputs).data());
                   });
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

}  // namespace pylinclf
