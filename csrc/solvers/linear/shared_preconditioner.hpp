// An approximate inverse Hessian for many outputs, at the price of one Cholesky factor.
//
// Let h_ik be the curvature of row i's loss in output k, a_k = sum_i h_ik, and m_k the mean of the
// rows under those weights. Apart from the penalty, output k's block of the Hessian is
//
//   a_k [m_k, 1] [m_k, 1]'  +  a_k (the covariance of the rows under those weights).
//
// The first term is kept exactly. It matters most, since curvature gathers on the rows in and
// around class k. For the second, all outputs share one covariance, from a sample of the rows.
//
// A fit that has gone on long enough to pay for them gets each output's own block instead. With a
// weak penalty, those save about three passes in four.
#pragma once

#include "../../design/blocked_pass.hpp"
#include "block_preconditioner.hpp"

namespace pylinclf {

class SharedPreconditioner {
 public:
  SharedPreconditioner(const Design& design, Index outputs, bool has_intercept, Team& team);

  // `sums` is [X, 1]' h, and `row_curvatures` is sum_k h_ik. It may spend about `budget`
  // multiply-adds on the covariance. What it does not spend, it saves for the next call.
  // `curvatures` is h itself, as [output][row], and may be empty unless it can_afford_blocks().
  void renew(const WideModel<float>& sums, Vector row_curvatures, std::span<const float> curvatures,
             double budget, double product_cost);
  bool can_afford_blocks(double budget, double product_cost) const;

  void apply(const WideModel<float>& vector);

  // A Newton step on the intercepts alone. The dual point is very sensitive to their slopes.
  void step_intercepts(const WideModel<double>& gradient, const WideModel<double>& model) const;

  // About each output's share of the duality gap, once that step is taken.
  Vector estimate_gaps(const WideModel<double>& gradient) const;

 private:
  bool renew_blocks(std::span<const float> curvatures);
  void renew_covariance(Vector row_weights, bool suits_factor);
  void use_diagonal(Values row_weights);
  bool use_factor(Vector upper, double diagonal_share);
  void solve(const WideModel<float>& vector);
  void substitute(simd::Block<float> columns) const;

  const Design& design_;
  const bool has_intercept_;
  Team& team_;
  double budget_ = 0;
  BlockPreconditioner blocks_;
  bool has_blocks_ = false;

  WideModel<float> means_;  // m_k, with a_k in the last row
  // With no intercept: solve(m_k), with Sherman and Morrison's coefficient in the last row.
  WideModel<float> solved_means_;

  // Of the mean output's covariance term, plus the penalty: the inverse diagonal, or else the
  // Cholesky factor U. Its blocks on the diagonal are inverted, and the others negated.
  std::vector<float> inverse_diagonal_, factor_;
  double mean_variance_ = 0, factored_total_ = 0;  // its trace over d, and that output's a_k
  std::vector<float> scales_;                      // from that output to each of the others
};

}  // namespace pylinclf
