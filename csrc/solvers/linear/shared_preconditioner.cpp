#include "shared_preconditioner.hpp"

#include <cmath>
#include <utility>

#include "../../core/route.hpp"
#include "../../design/cholesky.hpp"
#include "../../design/passes.hpp"
#include "../../simd/dispatch.hpp"
#include "l2_objective.hpp"

namespace pylinclf {
namespace {

// The least samples for a covariance and for its diagonal, and the most that are of use.
constexpr double kFewestRowsPerFeature = 3, kMostRowsPerFeature = 16, kDiagonalRows = 400;
// A share of the diagonal stands in for the directions that a sample misses, or float32 loses.
constexpr double kSampledShare = 1e-3, kRoundingShare = 1e-6;
// Correlations must be this many times as strong as the sample's noise, or they do more harm.
constexpr double kClearCorrelation = 2;
constexpr Index kBand = 24;                       // the side of the factor's blocks
constexpr Index kTaskVectors = 4;                 // of outputs, in one task
constexpr Index kMostCurvatures = 8 * kMegabyte;  // of rows times outputs, kept for the blocks

// Whether the mean squared correlation is clearly above that of so many independent rows.
bool is_correlated(Values upper, Index side, double sample_size) {
  Vector scales(side);
  for (Index i = 0; i < side; ++i) scales[i] = 1 / (upper[i * (side + 1)] + 1);
  double squares = 0;
  for (Index i = 0; i < side; ++i) {
    for (Index j = i + 1; j < side; ++j)
      squares += std::pow(upper[i * side + j], 2) * scales[i] * scales[j];
  }
  return squares * sample_size > kClearCorrelation * side * (side - 1) / 2;
}

}  // namespace

SharedPreconditioner::SharedPreconditioner(const Design& design, Index outputs, bool has_intercept,
                                           Team& team)
    : design_(design),
      has_intercept_(has_intercept),
      team_(team),
      means_(design.features(), outputs),
      solved_means_(has_intercept ? 0 : design.features(), outputs),
      scales_(means_.width) {}

void SharedPreconditioner::renew(const WideModel<float>& sums, Vector row_curvatures,
                                 std::span<const float> curvatures, double budget,
                                 double product_cost) {
  const Index features = design_.features(), outputs = means_.outputs;
  float* totals = means_.row(features);
  // An output that has lost all its curvature keeps its last mean.
  std::vector<float> inverse_totals(means_.width);
  for (Index o = 0; o < outputs; ++o) {
    const float total = sums.row(features)[o];
    if (std::isnormal(total) && total > 0) inverse_totals[o] = 1 / (totals[o] = total);
  }
  for (Index f = 0; f < features; ++f) {
    for (Index o = 0; o < outputs; ++o) {
      if (inverse_totals[o] > 0) means_.row(f)[o] = sums.row(f)[o] * inverse_totals[o];
    }
  }
  budget_ += budget;
  for (double& curvature : row_curvatures) curvature /= outputs;
  if (!curvatures.empty()) has_blocks_ = renew_blocks(curvatures);
  if (has_blocks_) return;
  // Each step solves with the factor twice, which must cost less than its two products with X.
  const bool suits_factor =
      features <= kLargestHessian && 0.5 * features * features * means_.width <= product_cost;
  renew_covariance(std::move(row_curvatures), suits_factor);
  for (Index o = 0; o < outputs; ++o) {
    const double ratio = factored_total_ > 0 ? totals[o] / factored_total_ : 1;
    scales_[o] = (mean_variance_ + 1) / (ratio * mean_variance_ + 1);
  }
  if (has_intercept_) return;
  solved_means_.assign(means_);
  solve(solved_means_);
  float* coefficients = solved_means_.row(features);
  simd::ops().columns.dots(means_.data(), solved_means_.weights(), coefficients);
  for (Index o = 0; o < outputs; ++o)
    coefficients[o] = totals[o] / (1 + totals[o] * coefficients[o]);
}

bool SharedPreconditioner::can_afford_blocks(double budget, double product_cost) const {
  const double side = design_.features() + 1, outputs = means_.outputs;
  return !inverse_diagonal_.empty() && design_.rows() * outputs <= kMostCurvatures &&
         kStreamingCost * outputs * side * side <= product_cost &&
         BlockPreconditioner::cost(design_, means_.outputs) <= budget_ + budget &&
         is_chosen("lbfgs_blocks");
}

bool SharedPreconditioner::renew_blocks(std::span<const float> curvatures) {
  const Index features = design_.features(), rows = design_.rows();
  budget_ -= BlockPreconditioner::cost(design_, means_.outputs);
  const auto of_output = [&](Index o) {
    return Vector(&curvatures[o * rows], &curvatures[o * rows] + rows);
  };
  const auto diagonal = [&](Index o) {
    const double ratio = factored_total_ > 0 ? means_.row(features)[o] / factored_total_ : 1;
    Vector own(features + 1, !has_intercept_);
    for (Index f = 0; f < features; ++f) own[f] = ratio * (1 / inverse_diagonal_[f] - 1);
    return own;
  };
  return blocks_.factor(design_, design_.shape(means_.outputs, has_intercept_), 1, of_output,
                        diagonal, team_);
}

void SharedPreconditioner::renew_covariance(Vector weights, bool suits_factor) {
  const Index features = design_.features(), side = features + 1;
  const double row_cost = design_.gram_cost() / design_.rows();
  const double affordable = (budget_ - cholesky_cost(features)) / row_cost;
  const double least =
      design_.is_sparse() ? kInfinity : std::max(kFewestRowsPerFeature * features, kDiagonalRows);
  const double fewest = std::min<double>(least, design_.rows());
  const bool can_factor = suits_factor && affordable >= fewest;
  if (!can_factor && !factor_.empty()) return;

  factored_total_ = std::accumulate(weights.begin(), weights.end(), 0.0);
  // A sample would miss most features of sparse rows.
  const double diagonal_rows = design_.is_sparse() ? design_.rows() : kDiagonalRows;
  const double wanted = can_factor
                            ? std::max(std::min(affordable, kMostRowsPerFeature * features), fewest)
                            : diagonal_rows;
  const bool is_sampled = wanted < design_.rows();
  if (is_sampled) thin_out(weights, wanted, Random(0));
  factor_.clear();
  use_diagonal(weights);
  if (!can_factor) return;

  budget_ -= std::min<double>(wanted, design_.rows()) * row_cost + cholesky_cost(features);
  Vector moments(side * side), upper(features * features);
  add_weighted_gram(design_, weights, moments, team_);
  const double total = moments.back();
  if (!(total > 0)) return;
  Vector sums(features);
  for (Index i = 0; i < features; ++i) sums[i] = moments[i * side + features];
  for (Index i = 0; i < features; ++i) {
    for (Index j = i; j < features; ++j)
      upper[i * features + j] = moments[i * side + j] - sums[i] / total * sums[j];
  }
  moments = {};
  if (is_sampled && !is_correlated(upper, features, wanted)) {
    budget_ -= kMostRowsPerFeature * features * row_cost;  // a second look can wait
  } else if (!use_factor(std::move(upper), is_sampled ? kSampledShare : kRoundingShare)) {
    factor_.clear();
  }
}

void SharedPreconditioner::use_diagonal(Values weights) {
  const Index features = design_.features();
  Vector sums(features), squares(features);
  double total = 0;
  Design::Stage stage;
  for (Index row = 0; row < design_.rows(); ++row) {
    if (weights[row] == 0) continue;
    for_each_entry(design_.load(row, stage)[0], [&, weight = weights[row]](Index f, double x) {
      sums[f] += weight * x;
      squares[f] += weight * x * x;
    });
    total += weights[row];
  }
  inverse_diagonal_.resize(features);
  mean_variance_ = 0;
  for (Index f = 0; f < features; ++f) {
    const double variance = total > 0 ? std::max(squares[f] - sums[f] / total * sums[f], 0.0) : 0;
    inverse_diagonal_[f] = 1 / (variance + 1);
    mean_variance_ += variance / features;
  }
}

bool SharedPreconditioner::use_factor(Vector upper, double diagonal_share) {
  const Index side = design_.features();
  for (Index i = 0; i < side; ++i)
    upper[i * (side + 1)] += diagonal_share * upper[i * (side + 1)] + 1;
  Cholesky cholesky;
  std::ranges::copy(std::exchange(upper, {}), cholesky.reset(side).begin());
  if (!cholesky.factor(kRoundingShare, team_)) return false;
  factor_.assign(side * side, 0);
  for (Index top = 0; top < side; top += kBand) {
    const Index bottom = std::min(top + kBand, side);
    double inverse[kBand][kBand] = {};
    for (Index i = bottom - 1; i >= top; --i) {
      const double* row = std::as_const(cholesky).row(i);
      double* own = inverse[i - top];
      own[i - top] = 1;
      for (Index j = i + 1; j < bottom; ++j) {
        for (Index k = 0; k < kBand; ++k) own[k] -= row[j] * inverse[j - top][k];
      }
      for (Index j = i; j < bottom; ++j) factor_[i * side + j] = own[j - top] /= row[i];
      for (Index j = bottom; j < side; ++j) factor_[i * side + j] = -row[j];
    }
  }
  return true;
}

// Forward and back substitution by blocks, so that nearly all the work is in matrix products.
void SharedPreconditioner::substitute(simd::Block<float> x) const {
  const auto product = simd::ops().float32.matrix_product;
  const Index side = x.rows;
  const Buffer<float> copy(kBand * x.stride);
  const auto step = [&](Index top, Index from, Index depth, Index down, Index across) {
    const simd::Block<float> band{x.values + top * x.stride, std::min(kBand, side - top), x.width,
                                  x.stride};
    if (depth > 0) {
      product({&factor_[top * down + from * across], down, across}, x.values + from * x.stride,
              depth, band, true);
    }
    for (Index i = 0; i < band.rows; ++i)
      std::copy_n(band.values + i * x.stride, x.width, &copy[i * x.stride]);
    product({&factor_[top * (side + 1)], down, across}, copy.data(), band.rows, band, false);
  };
  for (Index top = 0; top < side; top += kBand) step(top, 0, top, 1, side);
  for (Index top = (side - 1) / kBand * kBand; top >= 0; top -= kBand) {
    step(top, top + kBand, side - top - kBand, side, 1);
  }
}

void SharedPreconditioner::solve(const WideModel<float>& vector) {
  const Index features = vector.features, width = vector.width;
  for (Index f = 0; f < features; ++f) {
    const float by_feature = factor_.empty() ? inverse_diagonal_[f] : 1;
    float* __restrict row = vector.row(f);
    for (Index o = 0; o < width; ++o) row[o] *= by_feature * scales_[o];
  }
  if (factor_.empty()) return;
  const Index task_width = kTaskVectors * simd::ops().float32.lanes;
  team_.run_ranges(width, task_width, 0.5 * features * features * width,
                   [&](Index begin, Index end) {
                     substitute({vector.data() + begin, features, end - begin, width});
                   });
}

void SharedPreconditioner::apply(const WideModel<float>& vector) {
  if (has_blocks_)
    return blocks_.solve([&](Index f, Index o) -> float& { return vector.row(f)[o]; }, team_);
  const simd::ColumnOps& ops = simd::ops().columns;
  const Index features = vector.features;
  float* intercepts = vector.row(features);
  std::vector<float> factors(vector.width);
  if (!has_intercept_) {
    ops.dots(solved_means_.data(), vector.weights(), factors.data());
    for (Index o = 0; o < vector.outputs; ++o) factors[o] *= -solved_means_.row(features)[o];
    solve(vector);
    return ops.add_scaled(factors.data(), solved_means_.data(), vector.weights());
  }
  // Measured at m_k, output k's intercept is independent of its weights.
  for (Index o = 0; o < vector.outputs; ++o) factors[o] = -intercepts[o];
  ops.add_scaled(factors.data(), means_.data(), vector.weights());
  solve(vector);
  ops.dots(means_.data(), vector.weights(), factors.data());
  for (Index o = 0; o < vector.outputs; ++o) {
    const float total = means_.row(features)[o];
    intercepts[o] = (total > 0 ? intercepts[o] / total : 0) - factors[o];
  }
}

void SharedPreconditioner::step_intercepts(const WideModel<double>& gradient,
                                           const WideModel<double>& model) const {
  for (Index o = 0, last = model.features; o < model.outputs; ++o) {
    if (means_.row(last)[o] > 0) model.row(last)[o] -= gradient.row(last)[o] / means_.row(last)[o];
  }
}

Vector SharedPreconditioner::estimate_gaps(const WideModel<double>& gradient) const {
  const double* slopes = gradient.row(gradient.features);
  Vector gaps(gradient.outputs);
  for (Index f = 0; f < gradient.features; ++f) {
    const double* __restrict row = gradient.row(f);
    const float* __restrict means = means_.row(f);
    for (Index o = 0; o < gradient.outputs; ++o) {
      gaps[o] += std::pow(row[o] - means[o] * slopes[o], 2) / 2;
    }
  }
  for (Index o = 0; o < gradient.outputs; ++o) {
    if (slopes[o] != 0) gaps[o] += slopes[o] * slopes[o] / means_.row(gradient.features)[o];
  }
  return gaps;
}

}  // namespace pylinclf
