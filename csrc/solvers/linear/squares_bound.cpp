#include "squares_bound.hpp"

#include <utility>

#include "../../simd/dispatch.hpp"
#include "quadratic_sum.hpp"
#include "working_set.hpp"

namespace pylinclf {
namespace {

// A rougher correction may fail to improve the bound, though a better one would.
constexpr double kFineReduction = 1e-2;

}  // namespace

double SquaresBound::at(Values model, Vector gradient, double loss) {
  if (const double slope = gradient.back(); data_.shape.has_intercept && slope != 0) {
    if (intercept_row_.empty()) {
      Vector unit(model.size());
      unit.back() = 1;
      intercept_row_.resize(model.size());
      data_.hessian_product(unit, intercept_row_);
    }
    const double step = -slope / intercept_row_.back();
    simd::add_scaled(step, intercept_row_, gradient);
    loss += step * slope / 2;
  }
  if (!std::isfinite(loss + simd::dot(gradient, model))) return 0;
  const double value = loss + penalty_.value(data_.shape, model);
  const double gap =
      estimate_gap(penalty_, data_.shape, model, gradient, loss) + free_.doubt(model, gradient);
  return std::max(value * (1 - kEpsilon) - gap, 0.0);
}

double SquaresBound::beyond_rounding(Values model, Vector gradient, double loss, double enough,
                                     ModelSolver& solver) {
  const size_t size = model.size();
  Vector correction(size), moved(model.begin(), model.end());
  const auto correct = [&](Indices set, double reduction) {
    // A nonzero weight keeps to its piece of the penalty, whose slope joins that of the loss.
    std::vector<WeightPenalty> penalties;
    Vector slopes = gradient, step(size), bend(size);
    for (const Index j : set) {
      WeightPenalty& own = penalties.emplace_back(penalty_.at(data_.shape, j));
      if (model[j] == 0) continue;
      const Bounds piece = own.piece(model[j]);
      slopes[j] += own.slope(model[j]);
      own = {0, own.l2, {piece.lower - model[j], piece.upper - model[j]}};
    }
    const Vector next = solver.solve(set, correction, slopes, reduction, std::move(penalties));
    for (size_t k = 0; k < set.size(); ++k) {
      step[set[k]] = next[k] - std::exchange(correction[set[k]], next[k]);
      moved[set[k]] = penalty_.at(data_.shape, set[k]).bounds.clamp(model[set[k]] + next[k]);
    }
    data_.hessian_product(step, bend);
    loss += simd::dot(gradient, step) + simd::dot(bend, step) / 2;
    simd::add_scaled(1, bend, gradient);
  };
  Vector curvatures(size);
  data_.hessian_diagonal(curvatures);
  for (double best = 0, shortfall = kInfinity;;) {
    if (free_.exist()) correct(free_.movable(moved, gradient), kExactReduction);
    const double rounding =
        kEpsilon * size_of_terms(correction, curvatures) * size_of_terms(moved, curvatures);
    best = std::max(best, at(moved, gradient, loss) - rounding);
    if (!(best < enough && enough - best < std::exchange(shortfall, enough - best) / 2))
      return best;
    correct(working_set(data_.shape, penalty_, 1 / kNearlyViolating, moved, gradient),
            kFineReduction);
  }
}

}  // namespace pylinclf
