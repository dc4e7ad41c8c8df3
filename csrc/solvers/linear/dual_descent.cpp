// Dual coordinate descent with shrinking, as in LIBLINEAR (Hsieh et al., 2008; Yu, Huang and Lin,
// 2011), for an L2-penalised linear model:
//
//   maximise  sum_i -conjugate_i(r_i) - ||W||^2 / 2,  where W = -X' r,
//
// subject to sum(r) = 0 if there is an intercept. A step solves for one row's r_i, at the cost of
// reading that row, and a sweep takes one step on each active row. The intercept is not penalised.
// It is the Lagrange multiplier of the constraint, and is updated after every sweep as in an
// augmented Lagrangian method.
#include "../../core/random.hpp"
#include "../../design/row_range.hpp"
#include "../../simd/dispatch.hpp"
#include "linear_solver.hpp"

namespace pylinclf {
namespace {

// The intercept acts as a feature whose square is this share of a typical row's curvature in the
// dual: its squared length, plus kLossCurvature / c. With a small c, the second term lets the
// intercept converge much faster, at no cost to the rows' steps.
constexpr double kInterceptShare = 0.1, kLossCurvature = 0.25;
// Computing the duality gap costs a pass or two, so a round of sweeps aims to cut it by this factor
// before it is computed again.
constexpr double kRoundReduction = 1e-3;
// The first round is short, because no rate of convergence is known yet.
constexpr double kFirstPasses = 4;
// The rate is trusted once this share of the passes is spent.
constexpr double kTrialShare = 0.125;
// A sweep's fixed cost, in rows: sweeps over very few must not count as free.
constexpr double kSweepOverhead = 16;

double mean(Values values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / values.size();
}

// The data's slopes are r, as start and as result.
class DualDescent {
 public:
  DualDescent(RowLossSum& data, DualStepper& stepper, Values squared_norms, std::span<double> model,
              Team& team)
      : data_(data),
        rows_(data.design.for_random_access(team)),
        shape_(data.shape),
        norms_(squared_norms),
        model_(model),
        team_(team),
        stepper_(stepper),
        slope_sums_(shape_.outputs) {
    if (shape_.has_intercept) {
      intercept_norm_ =
          kInterceptShare * (mean(norms_) + kLossCurvature / mean(data.loss.targets.costs));
    }
    std::fill_n(model.begin(), shape_.weight_count(), 0);
    if (std::ranges::any_of(data.slopes, [](double slope) { return slope != 0; })) {
      Vector sums(shape_.size());
      sum_rows(data.design, shape_, data.slopes, sums, team);
      for (Index i = 0; i < shape_.weight_count(); ++i) model[i] = -sums[i];
      std::copy(sums.begin() + shape_.weight_count(), sums.end(), slope_sums_.begin());
    }
  }

  std::optional<Report> solve(double max_passes, Monitor& monitor) {
    const Penalty penalty{0, 1};
    double movement_goal = kNaN, passes_allowed = kFirstPasses, last_gap = kNaN, last_passes = 0;
    for (bool is_first = true;; is_first = false) {
      activate_rows(is_first);
      double movement = 0;
      for (const double end = passes_ + passes_allowed;
           passes_ < end && !monitor.limit_reached();) {
        movement = sweep();
        if (movement <= movement_goal || movement == 0) break;
      }
      if (passes_ > last_passes) monitor.count();

      compute_scores(data_.design, shape_, model_, data_.scores, team_);
      const double primal =
          data_.loss.along(data_.scores, {}, 0, team_).value + penalty.value(shape_, model_);
      const double gap = gap_between(primal, dual_bound(data_, penalty, model_));
      const double allowed = monitor.tol() * primal;
      if (!std::isfinite(gap)) return std::nullopt;
      monitor.record(primal, gap / primal);
      if (gap <= allowed) return monitor.finish(StopReason::kConverged, primal, gap, kNaN);
      if (const auto limit = monitor.limit_reached())
        return monitor.finish(*limit, primal, gap, kNaN);

      passes_ += 1;
      const double rate = std::max(std::log(last_gap / gap), 0.0) / (passes_ - last_passes);
      const bool looks_too_slow =
          passes_ > kTrialShare * max_passes && std::log(gap / allowed) > rate * max_passes;
      if (looks_too_slow || passes_ > 2 * max_passes) return std::nullopt;
      last_gap = gap;
      last_passes = passes_;
      passes_allowed = passes_;
      // The gap falls about as the squared movement of a sweep does.
      movement_goal = movement * std::max(kRoundReduction, allowed / gap / 2);
    }
  }

 private:
  void activate_rows(bool all) {
    active_.clear();
    for (Index row = 0; row < data_.design.rows(); ++row) {
      const Index at = row * shape_.outputs;
      if (data_.loss.targets.costs[row] > 0 &&
          (all || !stepper_.is_pinned(row, &data_.scores[at], &data_.slopes[at], slack_))) {
        active_.push_back(row);
      }
    }
  }

  // One step on each active row, in random order. Returns the sum of their squared lengths.
  double sweep() {
    const Targets targets = data_.loss.targets;
    const Index outputs = shape_.outputs, count = std::ssize(active_);
    double* intercepts = &model_[shape_.weight_count()];
    Vector scores(outputs), next(outputs), change(outputs);
    double movement = 0, largest_shift = 0;
    random_.shuffle(active_);
    Index kept = 0;
    for (Index k = 0; k < count; ++k) {
      team_.control().poll_at_step(k);
      const Index soon = rows_.prefetch(active_, k);
      targets.prefetch(soon);
      __builtin_prefetch(&data_.slopes[soon * outputs]);
      __builtin_prefetch(&norms_[soon]);
      const Index row = active_[k];
      const RowRange x(rows_, shape_, row, 1, stage_);
      double* slopes = &data_.slopes[row * outputs];
      x.scores(model_, scores.data());
      const double q = norms_[row] + intercept_norm_;
      if (!stepper_.step(row, scores.data(), q, slack_, slopes, next.data())) continue;
      active_[kept++] = row;

      double squares = 0;
      for (Index o = 0; o < outputs; ++o) {
        change[o] = slopes[o] - next[o];
        slopes[o] = next[o];
        squares += change[o] * change[o];
        intercepts[o] += intercept_norm_ * change[o];
        slope_sums_[o] -= change[o];
      }
      if (squares == 0) continue;
      x.add_to_weights(change.data(), model_);
      movement += q * squares;
      largest_shift = std::max(largest_shift, q * (q * squares));
    }
    active_.resize(kept);
    for (Index o = 0; o < outputs; ++o) intercepts[o] -= intercept_norm_ * slope_sums_[o];
    // For shrinking: no row's margin is likely to move further than the largest move of this sweep.
    slack_ = std::sqrt(largest_shift);
    passes_ += (count + kSweepOverhead) / data_.design.rows();
    return movement;
  }

  RowLossSum& data_;
  const Design& rows_;
  const ModelShape shape_;
  const Values norms_;
  const std::span<double> model_;
  Team& team_;
  DualStepper& stepper_;
  Random random_{0};
  Design::Stage stage_;

  std::vector<Index> active_;
  double slack_ = kInfinity;
  double intercept_norm_ = 0;
  Vector slope_sums_;
  double passes_ = 0;
};

// The slopes at a warm model are a dual point, whose best multiple is a good start.
void start_dual_from(RowLossSum& data, Values model) {
  Vector correlation(model.size());
  data.evaluate(model, correlation);
  const Values weights = model.first(data.shape.weight_count());
  const Values pull = Values(correlation).first(weights.size());
  const double multiple = -simd::dot(weights, pull) / simd::dot(pull, pull);
  for (double& slope : data.slopes) slope *= multiple > 0 ? std::min(multiple, 1.0) : 0;
}

// The passes over X that a problem takes if it is easy, and if it is as stiff as descent can bear.
constexpr double kFewestPasses = 50, kUsualPasses = 200;
// It goes on for this many if it was asked for, or if nothing else could factor a hinge's Hessian.
constexpr double kMostPasses = 5000;

// It gives up as soon as its rate of convergence suggests that it needs too many passes.
std::optional<Report> solve_by_dual_descent(LinearTask& task, std::span<double> model,
                                            Monitor& monitor) {
  RowLossSum& data = task.data;
  const LossTraits& loss = task.problem.traits();
  const bool is_best_hope = !loss.is_smooth && data.shape.size() > kLargestHessian;
  if (!task.has_dual_start && simd::max_magnitude(model) > 0) start_dual_from(data, model);
  const auto stepper = loss.dual_step.make(data.loss.targets);
  return DualDescent(data, *stepper, task.rows.squared_norms(), model, task.team)
      .solve(task.is_asked_for || is_best_hope ? kMostPasses : kUsualPasses, monitor);
}

// A hinge's dual has no curvature of its own, so passes grow fast with the stiffness, and each
// digit of the gap costs as many. Its rivals gain their last digits almost free.
double hinge_cost(const Design& design, double stiffness, double tol) {
  constexpr double kLeast = 20, kPerStiffness = 50, kMost = 1000, kUsualDigits = 8;
  constexpr double kStepOverhead = 600;
  const double digits = std::clamp(-std::log10(tol), 1.0, -std::log10(kEpsilon));
  const double passes = kLeast + kPerStiffness * stiffness * std::sqrt(stiffness);
  return std::min(passes * digits / kUsualDigits, kMost) *
         (design.product_cost(1) + kStepOverhead * design.rows());
}

double dual_descent_cost(const LinearProblem& problem, SharedRows& rows, double scale) {
  // It bears little where few features keep most rows active.
  constexpr double kStiffestIfNarrow = 10;
  constexpr Index kShortestRow = 128, kTallness = 4;
  const Design& design = rows.design;
  const Index outputs = problem.outputs(), size = outputs * (design.features() + 1);
  const bool is_smooth = problem.traits().is_smooth;
  const bool is_narrow = prefers_direct_solves(pass_costs(design, outputs), size);
  // A step on a short row is mostly overhead, so cheap Newton steps then win on the hinge too.
  const bool are_rows_short = design.entries() < kShortestRow * design.rows();
  if (is_narrow && (is_smooth || are_rows_short)) return kInfinity;
  // Its passes over tall dense rows are neither vectorised nor threaded.
  if (is_smooth && !design.is_sparse() && design.rows() > kTallness * design.features())
    return kInfinity;
  const double stiff = stiffness(problem, rows, scale);
  const LossTraits::DualStep& step = problem.traits().dual_step;
  const bool is_eased = step.is_eased_by_width && design.rows() <= design.features();
  const double stiffest = is_narrow ? kStiffestIfNarrow : is_eased ? kInfinity : step.stiffest;
  if (!(stiff <= stiffest)) return kInfinity;
  if (!is_smooth) return hinge_cost(design, stiff, problem.rule.tol);
  const double hardness =
      std::min(stiff / std::min(stiffest, LossTraits::DualStep::kUsualLimit), 1.0);
  return std::lerp(kFewestPasses, kUsualPasses, hardness) * design.product_cost(outputs);
}

}  // namespace

const LinearSolver kDualDescent{
    .name = "dual_descent",
    .takes =
        [](const LinearProblem& p) { return p.traits().dual_step.make && p.penalty.is_plain_l2(); },
    .cost = dual_descent_cost,
    .solve = solve_by_dual_descent};

}  // namespace pylinclf
