#include "augmented_lagrangian.hpp"

#include <cmath>

#include "../../design/passes.hpp"
#include "../newton.hpp"
#include "free_weights.hpp"
#include "linear_newton.hpp"
#include "proximal_newton.hpp"

namespace pylinclf {
namespace {

// A sharper corner needs fewer rounds, but makes each harder, and magnifies the margins' rounding
// errors in alpha.
constexpr double kSharpening = 4;
constexpr double kGreatestSharpness = 1e6;
// A round ends when its own gap is this share of the last round's.
constexpr double kInnerShare = 0.01;
constexpr Index kMostStepsPerRound = 40;
constexpr double kUsualRounds = 10;
// The fit has stalled when this many rounds fail to bring the gap down to this share.
constexpr Index kIdleRounds = 12;
constexpr double kProgress = 0.7;

// The task's slopes, -y alpha, are the start and the result.
class HingeInMemory : public SmoothedHingeSum {
 public:
  HingeInMemory(LinearTask& task, Values model)
      : task_(task),
        multipliers_(task.data.slopes.size()),
        loss_(make_smoothed_loss(task.data.loss.targets, multipliers_, sharpness_)),
        smoothed_(task.data.design, *loss_, task.data.shape.has_intercept, task.team) {
    compute_scores(smoothed_.design, smoothed_.shape, model, smoothed_.scores, task.team);
  }

  RowLossSum& smoothed() override { return smoothed_; }
  LossSum& at_dual_point() override { return task_.data; }
  SharedRows* rows() override { return &task_.rows; }
  double unsmoothed_value() override {
    return task_.data.loss.along(smoothed_.scores, {}, 0, task_.team).value;
  }
  void begin_round(double sharpness) override {
    std::ranges::copy(task_.data.slopes, multipliers_.begin());
    sharpness_ = sharpness;
  }
  std::optional<double> end_round(std::span<double>) override {
    task_.data.slopes = smoothed_.slopes;
    return std::nullopt;
  }

 private:
  LinearTask& task_;
  Vector multipliers_;
  double sharpness_ = kFirstSharpness;
  const std::unique_ptr<Loss> loss_;
  RowLossSum smoothed_;
};

std::optional<Report> solve_by_augmented_lagrangian(LinearTask& task, std::span<double> model,
                                                    Monitor& monitor) {
  const Penalty penalty = task.problem.penalty;
  penalty.move_into_bounds(task.data.shape, model);
  HingeInMemory hinge(task, model);
  L2Objective objective(hinge.smoothed(), penalty.l2, task.team,
                        row_factor_for(task, hinge.smoothed()));
  return train_by_augmented_lagrangian(hinge, objective, penalty, model, monitor, task.team);
}

}  // namespace

Report train_by_augmented_lagrangian(SmoothedHingeSum& hinge, L2Objective& objective,
                                     Penalty penalty, std::span<double> model, Monitor& monitor,
                                     Team& team) {
  LossSum& smoothed = hinge.smoothed();
  Newton newton(objective, model, team.control());

  const auto by_newton = [&](double gap, double primal) -> RoughSolve {
    newton.evaluate();
    Index steps = 0;
    for (double gain = kInfinity; steps < kMostStepsPerRound && !monitor.limit_reached(); ++steps) {
      if (steps > 0 && (objective.gradient_gap() <= gap || gain <= kEpsilon * kEpsilon * primal))
        break;
      gain = newton.aim();
      newton.step();
    }
    return {steps < kMostStepsPerRound};
  };
  const auto by_proximal_newton = [&](double gap) {
    Monitor round = monitor.for_part(0, kMostStepsPerRound);
    return approach_by_proximal_newton(smoothed, hinge.rows(), penalty, model, gap, round, team);
  };

  const bool has_free = FreeWeights(smoothed, penalty).exist();
  double doubt = has_free ? kInfinity : 0;  // of the dual bound
  // Free weights may bring the objective down to 0, of which no gap is a share.
  const double least_scale = has_free ? kEpsilon * hinge.unsmoothed_value() : 0;
  double sharpness = kFirstSharpness, best_gap = kInfinity, best_dual = 0;
  for (Index idle_rounds = 0;; monitor.count()) {
    const double primal = hinge.unsmoothed_value() + penalty.value(smoothed.shape, model);
    if (doubt < kInfinity)
      best_dual = std::max(best_dual, dual_bound(hinge.at_dual_point(), penalty, model) - doubt);
    const double gap = gap_between(primal, best_dual), scale = std::max(primal, least_scale);
    monitor.record(primal, gap / scale);
    idle_rounds = gap < kProgress * best_gap ? 0 : idle_rounds + 1;
    if (idle_rounds == 0) best_gap = gap;
    std::optional<StopReason> reason = monitor.limit_reached();
    if (!reason && idle_rounds > kIdleRounds + (sharpness < kGreatestSharpness) * kIdleRounds) {
      reason = StopReason::kStalled;
    }
    if (is_closed(gap, scale, monitor.tol())) reason = StopReason::kConverged;
    if (reason) return monitor.finish(*reason, primal, gap, kNaN);

    hinge.begin_round(sharpness);
    const RoughSolve round = penalty.is_uniform() ? by_newton(kInnerShare * gap, primal)
                                                  : by_proximal_newton(kInnerShare * gap);
    const std::optional<double> bound = hinge.end_round(model);
    best_dual = std::max(best_dual, bound.value_or(0));
    doubt = bound ? kInfinity : round.doubt;
    if (round.has_finished) sharpness = std::min(kSharpening * sharpness, kGreatestSharpness);
  }
}

const LinearSolver kAugmentedLagrangian{
    .name = "augmented_lagrangian",
    .takes =
        [](const LinearProblem& p) {
          return p.traits().is_svm && p.penalty.l1 == 0 && p.penalty.l2 == 1;
        },
    .cost = [](const LinearProblem& p, SharedRows& rows,
               double scale) { return kUsualRounds * newton_cost(p, rows, scale); },
    .solve = solve_by_augmented_lagrangian};

}  // namespace pylinclf
