#include "row_factor.hpp"

#include <cmath>

#include "../../design/passes.hpp"
#include "../../simd/dispatch.hpp"
#include "linear_solver.hpp"

namespace pylinclf {
namespace {

// The trace of M over l2 bounds the condition number. This one leaves a direction three digits.
constexpr double kLargestTrace = 1e13;

}  // namespace

bool RowFactor::factor(double damping) {
  const Index rows = data_.design.rows();
  if (!(simd::dot(data_.curvatures, rows_.squared_norms()) < kLargestTrace * l2_)) return false;
  const Values all_products = rows_.products();
  curved_ = index_range(0, rows);
  std::erase_if(curved_, [&](Index row) { return !(data_.curvatures[row] > 0); });
  roots_ = gather(data_.curvatures, curved_);
  for (double& root : roots_) root = std::sqrt(root);

  const Index size = std::ssize(curved_);
  const std::span<double> upper = cholesky_.reset(size);
  for (Index i = 0; i < size; ++i) {
    const double* products = &all_products[curved_[i] * rows];
    for (Index j = i; j < size; ++j)
      upper[i * size + j] = roots_[i] * products[curved_[j]] * roots_[j];
    upper[i * size + i] += l2_;
  }
  if (!cholesky_.factor(kEpsilon, team_)) return false;
  solved_roots_ = roots_;
  cholesky_.solve(solved_roots_);
  schur_complement_ =
      l2_ * simd::dot(roots_, solved_roots_) + std::max(damping - simd::dot(roots_, roots_), 0.0);
  return true;
}

void RowFactor::solve(std::span<double> vector) const {
  const ModelShape weights_only = data_.design.shape(1, false);
  Vector by_row(data_.design.rows()), pull(vector.size());
  compute_scores(data_.design, weights_only, vector, by_row, team_);
  Vector mix = gather(by_row, curved_);
  for (size_t k = 0; k < mix.size(); ++k) mix[k] *= roots_[k];
  cholesky_.solve(mix);

  const bool moves_intercept = data_.shape.has_intercept && schur_complement_ > 0;
  const double intercept =
      moves_intercept ? (vector.back() - simd::dot(roots_, mix)) / schur_complement_ : 0;
  simd::add_scaled(l2_ * intercept, solved_roots_, mix);

  std::ranges::fill(by_row, 0);
  for (size_t k = 0; k < mix.size(); ++k) by_row[curved_[k]] = roots_[k] * mix[k];
  sum_rows(data_.design, weights_only, by_row, pull, team_);
  for (size_t j = 0; j < vector.size(); ++j) vector[j] = (vector[j] - pull[j]) / l2_;
  vector.back() = intercept;
}

}  // namespace pylinclf
