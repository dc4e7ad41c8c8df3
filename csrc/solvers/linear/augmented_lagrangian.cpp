// The linear SVM by the augmented Lagrangian method, with semismooth Newton steps inside (Yan and
// Li, 2020):
//
//   minimise  penalty(w) + sum_i c_i max(0, 1 - y_i (w . x_i + b))
//
// Each round minimises a smoothed hinge by Newton's method, takes its slopes as the new
// multipliers, and then smooths less. The multipliers are the dual variables alpha. Unlike
// coordinate descent and SMO, it is not slowed by badly scaled features or by a huge C. With
// factors or bounds, the steps are proximal ones.
#include <cmath>

#include "../../design/passes.hpp"
#include "../newton.hpp"
#include "free_weights.hpp"
#include "linear_newton.hpp"
#include "proximal_newton.hpp"

namespace pylinclf {
namespace {

// The hinge's corner is smoothed over a width of 1 / sharpness. A sharper one needs fewer rounds,
// but makes each harder, and magnifies the margins' rounding errors in alpha.
constexpr double kFirstSharpness = 0.5;
constexpr double kSharpening = 4;
constexpr double kGreatestSharpness = 1e6;
// A round ends when its own gap is this share of the last round's.
constexpr double kInnerShare = 0.01;
constexpr Index kMostStepsPerRound = 40;
constexpr double kUsualRounds = 10;
// The fit has stalled when this many rounds fail to bring the gap down to this share.
constexpr Index kIdleRounds = 12;
constexpr double kProgress = 0.7;

// The loss is a hinge, or regression's tube, which is two of them. Its slopes, -y alpha, are the
// start and the result.
std::optional<Report> solve_by_augmented_lagrangian(LinearTask& task, std::span<double> model,
                                                    Monitor& monitor) {
  RowLossSum& hinge = task.data;
  Team& team = task.team;
  const Penalty penalty = task.problem.penalty;
  Vector multipliers(hinge.slopes.size());
  double sharpness = kFirstSharpness;
  const auto loss = make_smoothed_loss(hinge.loss.targets, multipliers, sharpness);
  RowLossSum smoothed(hinge.design, *loss, hinge.shape.has_intercept, team);
  L2Objective objective(smoothed, penalty.l2, team, row_factor_for(task, smoothed));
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
    return {steps < kMostStepsPerRound, true};
  };
  const auto by_proximal_newton = [&](double gap) {
    Monitor round = monitor.for_part(0, kMostStepsPerRound);
    return approach_by_proximal_newton(task, smoothed, model, gap, round);
  };

  penalty.move_into_bounds(hinge.shape, model);
  bool has_dual = !FreeWeights(hinge, penalty).exist();
  compute_scores(hinge.design, hinge.shape, model, smoothed.scores, team);
  double best_gap = kInfinity, best_dual = 0;
  for (Index idle_rounds = 0;; monitor.count()) {
    const double primal =
        hinge.loss.along(smoothed.scores, {}, 0, team).value + penalty.value(hinge.shape, model);
    if (has_dual) best_dual = std::max(best_dual, dual_bound(hinge, penalty, model));
    const double gap = gap_between(primal, best_dual);
    monitor.record(primal, gap / primal);
    idle_rounds = gap < kProgress * best_gap ? 0 : idle_rounds + 1;
    if (idle_rounds == 0) best_gap = gap;
    std::optional<StopReason> reason = monitor.limit_reached();
    if (!reason && idle_rounds > kIdleRounds + (sharpness < kGreatestSharpness) * kIdleRounds) {
      reason = StopReason::kStalled;
    }
    if (is_closed(gap, primal, monitor.tol())) reason = StopReason::kConverged;
    if (reason) return monitor.finish(*reason, primal, gap, kNaN);

    std::ranges::copy(hinge.slopes, multipliers.begin());
    const RoughSolve round = penalty.is_uniform() ? by_newton(kInnerShare * gap, primal)
                                                  : by_proximal_newton(kInnerShare * gap);
    hinge.slopes = smoothed.slopes;
    has_dual = round.is_settled;
    if (round.has_finished) sharpness = std::min(kSharpening * sharpness, kGreatestSharpness);
  }
}

}  // namespace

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
