// The dual steps of the losses, for dual coordinate descent.
#pragma once

#include "../simd/dispatch.hpp"
#include "loss.hpp"
#include "tube_losses.hpp"

namespace pylinclf {

// A policy is a function of one argument: a row's residual if it has a tube, and else its margin.
template <class Policy>
struct ScalarRows {
  static constexpr bool kIsTube = requires(Policy p) { p.epsilon; };

  static Policy policy_for(const Targets& targets) {
    if constexpr (kIsTube) return {targets.real.epsilon};
    return {};
  }
  // A row's slope is its dual variable times minus this.
  double sign(Index row) const { return kIsTube ? 1 : targets.sign(row); }
  double argument(Index row, double score) const {
    return kIsTube ? targets.real.values[row] - score : sign(row) * score;
  }

  Targets targets;
  Policy policy;
};

template <class Policy>
struct ScalarStepper final : DualStepper {
  explicit ScalarStepper(Targets given) : rows{given, ScalarRows<Policy>::policy_for(given)} {}

  const ScalarRows<Policy> rows;

  bool is_pinned(Index row, const double* score, const double* slope, double slack) const override {
    return rows.policy.is_pinned(-rows.sign(row) * *slope, rows.argument(row, *score),
                                 rows.targets.costs[row], slack);
  }
  bool step(Index row, const double* score, double q, double slack, const double* old,
            double* next) override {
    if (is_pinned(row, score, old, slack)) return false;
    const double y = rows.sign(row);
    *next =
        -y * rows.policy.step(-y * *old, rows.argument(row, *score), q, rows.targets.costs[row]);
    return true;
  }
};

// With probabilities p = softmax(u), the optimum has u + q c (p - p_old) = scores. Newton's method
// on that has a diagonal-plus-rank-one Jacobian.
struct SoftmaxStepper final : DualStepper {
  explicit SoftmaxStepper(Targets given) : targets(given) {}

  Targets targets;
  Vector logits = Vector(targets.classes), p = logits, move = logits, damping = logits;

  bool step(Index row, const double* scores, double q, double, const double* old,
            double* next) override {
    constexpr double kLongestMove = 2, kShortMove = 0.2;
    const Index classes = targets.classes, label = targets.labels[row];
    const double cost = targets.costs[row], stiffness = q * cost;
    std::copy_n(scores, classes, logits.begin());
    for (int attempt = 0;; ++attempt) {
      const double top = std::ranges::max(logits);
      for (Index o = 0; o < classes; ++o) p[o] = logits[o] - top;
      simd::ops().rows.exp(p.data(), classes);
      const double scale = 1 / std::accumulate(p.begin(), p.end(), 0.0);
      for (Index o = 0; o < classes; ++o) {
        p[o] *= scale;
        damping[o] = 1 / (1 + stiffness * p[o]);
        move[o] = (scores[o] - logits[o] - stiffness * p[o] + q * old[o]) * damping[o];
      }
      move[label] += stiffness * damping[label];
      // The common shift that keeps sum(p) at one.
      const double shift = simd::dot(p, move) / simd::dot(p, damping);
      simd::add_scaled(-shift, damping, move);
      const double longest = simd::max_magnitude(move);
      if (longest < kShortMove) break;
      if (attempt == kMostScalarSteps) {
        std::copy_n(old, classes, next);
        return true;
      }
      simd::add_scaled(std::min(1.0, kLongestMove / longest), move, logits);
    }
    for (Index o = 0; o < classes; ++o) next[o] = cost * p[o] * (1 + move[o]);
    next[label] = 0;
    next[label] = -std::accumulate(next, next + classes, 0.0);
    return true;
  }
  bool is_pinned(Index, const double*, const double*, double) const override { return false; }
};

}  // namespace pylinclf
