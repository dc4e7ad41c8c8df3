#include "linear_model.hpp"

#include <cmath>

#include "../core/checks.hpp"
#include "../design/blocked_pass.hpp"
#include "../design/passes.hpp"
#include "../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// Fewer dense rows than this do not repay a copy of the model.
constexpr Index kRowsWorthCopy = 24;
// Sparse rows repay a transposed copy once they have this many entries for each feature.
constexpr double kEntriesWorthCopy = 1;

ModelShape checked_shape(const Design& design, FittedModel model) {
  const Index outputs = std::ssize(model.intercepts);
  require(outputs > 0, "coef_ has the wrong shape");
  require_size(model.weights, outputs * design.features(), "coef_");
  return {design.features(), outputs, model.feature_major && outputs > 1, true};
}

// out[feature][output] = the model's weight, in tiles that stay in cache.
template <class T>
void copy_by_feature(ModelShape shape, Values weights, T* out, Index stride, Team& team) {
  constexpr Index kTile = 16, kTaskFeatures = 64 * kTile;
  const Index across = shape.feature_major ? 1 : shape.features;
  const Index down = shape.feature_major ? shape.outputs : 1;
  team.run_ranges(shape.features, kTaskFeatures, kGatherCost * weights.size(),
                  [&](Index begin, Index end) {
                    for (Index first = begin; first < end; first += kTile) {
                      for (Index o = 0; o < shape.outputs; ++o) {
                        for (Index f = first; f < std::min(first + kTile, end); ++f) {
                          out[f * stride + o] = weights[f * down + o * across];
                        }
                      }
                    }
                  });
}

template <class T>
WideModel<T> widened(ModelShape shape, FittedModel model, Team& team) {
  WideModel<T> wide(shape.features, shape.outputs);
  copy_by_feature(shape, model.weights, wide.data(), wide.width, team);
  std::ranges::copy(model.intercepts, wide.row(shape.features));
  return wide;
}

// Each block of rows meets `group` outputs at a time, whose weights lie together.
void score_by_rows(const Design& design, const double* weights, Index group, Values intercepts,
                   std::span<double> scores, Team& team) {
  const Index outputs = std::ssize(intercepts);
  const double work = design.product_cost(group) * outputs / group;
  const Index tasks = design.task_count(0, work), stride = design.block_rows() * group;
  const Buffer<double> scratch(tasks * stride);
  design.for_each_block(tasks, work, team, [&](RowBlock rows, Index first, Index task) {
    for (Index o = 0; o < outputs; o += group) {
      double* sums = &scratch[task * stride];
      simd::ops().rows.scores(rows.data(), rows.size(), weights + o * design.features(), group,
                              sums);
      for (Index row = first; row < first + std::ssize(rows); ++row) {
        for (Index k = o; k < o + group; ++k) scores[row * outputs + k] = *sums++ + intercepts[k];
      }
    }
  });
}

void score_by_blocks(const Design& design, const WideModel<double>& model, std::span<double> scores,
                     Team& team) {
  BlockedPass<double>(design, model.outputs, team).run({&model}, [&](const auto& block) {
    for (Index i = 0; i < block.scores.rows; ++i) {
      std::copy_n(block.scores.values + i * model.width, model.outputs,
                  &scores[(block.first + i) * model.outputs]);
    }
  });
}

}  // namespace

void predict_scores(const Design& design, FittedModel model, std::span<double> scores, Team& team) {
  const ModelShape shape = checked_shape(design, model);
  require_size(scores, design.rows() * shape.outputs, "the output");
  const auto by_rows = [&](const double* weights, Index group) {
    score_by_rows(design, weights, group, model.intercepts, scores, team);
  };
  if (shape.outputs == 1) {
    compute_scores(design, design.shape(1, false), model.weights, scores, team);
    for (double& score : scores) score += model.intercepts[0];
    return;
  }
  if (!design.is_sparse()) {
    if (shape.feature_major || (shape.outputs > kFewOutputs && design.rows() >= kRowsWorthCopy)) {
      return score_by_blocks(design, widened<double>(shape, model, team), scores, team);
    }
    return by_rows(model.weights.data(), shape.outputs);
  }
  if (shape.feature_major) return by_rows(model.weights.data(), shape.outputs);
  if (design.entries() < kEntriesWorthCopy * shape.features)
    return by_rows(model.weights.data(), 1);
  const Buffer<double> transposed(shape.weight_count());
  copy_by_feature(shape, model.weights, transposed.data(), shape.outputs, team);
  by_rows(transposed.data(), shape.outputs);
}

// With u = 2^-24, a float32 score is within (d + 4) u (||x|| ||w|| + |b|) of the exact one, to
// first order: d roundings in the sum, and those of its operands. A lead of twice that is safe. The
// bound below has a further factor of two, which covers the higher orders, the rounding of ||x||
// and that of the comparison, for d up to 2^21. The constant terms cover underflow.
void predict_winners(const Design& design, FittedModel model, std::span<Index> winners,
                     Team& team) {
  constexpr double kTiny = 1e-15;
  const ModelShape shape = checked_shape(design, model);
  require_size(winners, design.rows(), "the output");
  if (design.is_sparse() || shape.outputs == 1 || shape.features > (1 << 21))
    return void(std::ranges::fill(winners, -1));

  const WideModel<float> wide = widened<float>(shape, model, team);
  std::vector<float> squares(wide.width);
  simd::ops().columns.dots(wide.data(), wide.weights(), squares.data());
  const double longest = std::sqrt(std::ranges::max(squares)) + kTiny;
  const double largest_intercept = simd::max_magnitude(model.intercepts);
  const double rounding = 4 * (shape.features + 4) * 0x1p-24;
  BlockedPass<float>(design, shape.outputs, team).run({&wide}, [&](const auto& block) {
    std::vector<float> leads(block.scores.rows);
    for (Index i = 0; i < block.scores.rows; ++i) {
      const float square = simd::ops().float32.self_overlap(
          simd::Overlap::kProduct, block.rows.values + i * block.rows.down, shape.features);
      leads[i] = rounding * ((std::sqrt(square) + kTiny) * longest + largest_intercept);
    }
    simd::ops().columns.clear_winners(block.scores, shape.outputs, leads.data(),
                                      &winners[block.first]);
  });
}

}  // namespace pylinclf
