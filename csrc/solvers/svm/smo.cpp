#include "smo.hpp"

#include <cmath>
#include <utility>

#include "../../core/route.hpp"
#include "../../simd/dispatch.hpp"
#include "feasible_start.hpp"
#include "multipliers.hpp"
#include "sampled_steps.hpp"
#include "stall_watch.hpp"

namespace pylinclf {
namespace {

// After this many pair steps per variable, a round ends and a new working set is chosen.
constexpr Index kInnerStepsPerVariable = 100;

// For a diagonal and a gradient between these, the squares and quotients of a pair search stay
// inside the range of float32.
constexpr double kSmallestSingle = 1e-9, kLargestSingle = 1e12;
// float32 stops this far under `tol`, to leave room for its errors.
constexpr double kSingleHeadroom = 0.9;
// Shrinking errs most at the start, so all rows return once, when the violation is this many `tol`.
constexpr double kFirstRestore = 10;
// A fit that has taken this many rounds will also be slow to finish. Its float32 errors are then
// repaired early, so that the last rounds do not converge to the wrong point.
constexpr Index kManyRounds = 40;
// Errors of this share of `tol` cost fewer rounds at the end than repairing them early would.
constexpr double kHarmlessError = 0.25;
// The bound on the objective's relative error may reach this times `tol`.
constexpr double kObjectiveErrorPerTol = 0.01;
// A failed certify() has recomputed the gradient, so the few steps after it are nearly exact.
// Repeated failures mean that float32 is too coarse, and very many that float64 is too.
constexpr Index kFailuresInSingle = 2, kMostFailures = 30;
// A pair step, in multiply-adds.
constexpr double kStepCost = 4000, kStepCostPerVariable = 40;
// A fit that ends in fewer steps has had too few for their errors to mislead it.
constexpr Index kStepsPerVariableBeforeRefresh = 2;
// A start whose gradient would have this error in float32 gets it in float64.
constexpr double kHarmfulStartNoise = 1e-4;
// A sample overstates the time of the first gradient, so that is tried if it seems to take this
// many times what is left.
constexpr double kHopefulStart = 1.5;
// A margin under this share of the data's radius counts as none.
constexpr double kSmallestMargin = 1e-6;
// Where two classes overlap, ||w|| falls only as 1 / steps. So a free margin that is up to this
// many times wider counts as none too, if it is still lost in the violation after so many steps.
constexpr double kThinMargin = 100;
constexpr Index kStepsForThinMargin = 500'000, kStepsPerVariableForThinMargin = 10;

}  // namespace

// Any feasible alpha bounds the margin by 2 sqrt(alpha' Q alpha) / sum(alpha). The radius is the
// largest distance from the centre of a sample of the rows.
double thinnest_margin(Gram& gram) {
  const std::vector<Index> all = index_range(0, gram.size());
  const std::vector<Index> sample = spread_indices(gram.size(), kSampleRows);
  Vector towards_centre(gram.size());
  gram.product(all, sample, Vector(sample.size(), 1.0 / sample.size()), 1, Precision::kDouble,
               towards_centre);
  double centre = 0, largest = 0;
  for (const Index i : sample) centre += towards_centre[i] / sample.size();
  const Vector diagonal = gram.diagonal(all);
  for (const Index i : all)
    largest = std::max(largest, diagonal[i] - 2 * towards_centre[i] + centre);
  return std::max(kSmallestMargin * std::sqrt(largest) / 2, std::numeric_limits<double>::min());
}

Index Smo::block_bytes(Index size) {
  const Index side = std::min(size, kLargestSet);
  return (side * side + std::min(side, kLocalSet) * kLocalSet) * (sizeof(float) + sizeof(double));
}

Smo::Smo(BoxQp& qp, Gram& gram, SmoOptions options, SmoScratch& scratch, Team& team)
    : qp_(qp),
      gram_(gram),
      options_(options),
      scratch_(scratch),
      team_(team),
      active_(qp, gram),
      survey_(qp, team),
      audit_(qp, gram, team.control()),
      selection_(qp, gram, survey_) {
  for (auto& set : scratch.single_sets) set.forget_block();
  for (auto& set : scratch.double_sets) set.forget_block();
  choose_precision();
  qp_.gradient = qp_.linear;
  team.control().poll();
}

// Calls work(), which the deadline may cut short. Returns whether the gradient still holds.
template <class Work>
bool Smo::keeps_gradient(Work work) {
  has_lost_gradient_ = has_lost_gradient_ ||
                       !team_.control().in_time(work, gram_.product_cost(qp_.size(), qp_.size()));
  return !has_lost_gradient_;
}

// For a beta that has come from outside. If this is cut short, the gradient stays as it was.
void Smo::compute_gradient(bool may_be_rough) {
  const std::vector<Index> support = qp_.support();
  for (const Index i : support) audit_.note_move(i, 0, qp_.beta[i]);
  if (!may_be_rough && precision_ == Precision::kSingle &&
      audit_.noise_floor(precision_) > kHarmfulStartNoise)
    return refresh(0);
  Vector sums(qp_.size());
  if (!support.empty())
    gram_.product(active_.rows(), support, gather(qp_.beta, support), 1, precision_, sums);
  std::ranges::transform(qp_.linear, sums, qp_.gradient.begin(), std::minus{});
  audit_.note_update();
  objective_ = objective();
}

// Computes the first gradient. If that would leave no time for a step, it steps on samples instead.
void Smo::start(Monitor& monitor) {
  const Control& control = team_.control();
  if (!control.has_deadline() || qp_.size() <= SampledSteps::kSize ||
      gram_.product_cost(qp_.size(), std::ssize(qp_.support())) <= kBriefWork) {
    return compute_gradient();
  }
  SampledSteps samples(qp_, gram_, team_);
  const double seconds = samples.draw();
  if (seconds < kHopefulStart * control.seconds_left() &&
      keeps_gradient([&] { compute_gradient(); }) && !control.out_of_time()) {
    return;
  }
  has_lost_gradient_ = true;
  objective_ = kNaN;
  multipliers_ = samples.solve(monitor);
}

void Smo::choose_precision() {
  const double diagonal = audit_.largest_diagonal();
  const double weight = std::abs(qp_.sums[0]) + std::abs(qp_.sums[1]);
  const double gradient =
      options_.has_free_margin ? weight * diagonal : simd::max_magnitude(qp_.linear);
  const bool has_hard_margin = options_.unbounded_ratio > 0 && !options_.has_free_margin;
  const bool suits_single = qp_.size() > kSmallProblem && !has_hard_margin &&
                            std::min(diagonal, gradient) > kSmallestSingle &&
                            std::max(diagonal, gradient) < kLargestSingle;
  precision_ = suits_single ? gram_.fastest_precision() : Precision::kDouble;
}

double Smo::squared_norm() const { return 2 * (simd::dot(qp_.beta, qp_.linear) - objective()); }

Report Smo::report(Monitor& monitor, StopReason reason, PerGroup<double> multipliers) const {
  if (has_lost_gradient_) return monitor.give_up(objective_);
  team_.control().poll();
  const double gap = duality_gap(qp_, audit_, multipliers, squared_norm());
  return monitor.finish(reason, objective(), gap, violation_);
}

double Smo::objective() const {
  if (has_lost_gradient_) return objective_;
  return (simd::dot(qp_.beta, qp_.linear) + simd::dot(qp_.beta, qp_.gradient)) / 2;
}

void Smo::scale_bounds(double factor, double tol) {
  if (has_lost_gradient_)
    objective_ = factor * (simd::dot(qp_.beta, qp_.linear) - factor * squared_norm() / 2);
  const Vector older = std::exchange(last_solution_, qp_.beta);
  const double last_factor = std::exchange(last_factor_, factor);
  for (Index i = 0; i < qp_.size(); ++i) {
    qp_.lower[i] *= factor;
    qp_.upper[i] *= factor;
    qp_.beta[i] *= factor;
    qp_.gradient[i] = qp_.linear[i] - factor * (qp_.linear[i] - qp_.gradient[i]);
  }
  for (double& sum : qp_.sums) sum *= factor;
  audit_.note_scaling(factor);
  choose_precision();
  // While no variable meets a bound, beta is linear in C. That start needs a new gradient, which
  // pays only if the last solve's steps cost more than one.
  if (!std::exchange(has_refreshed_, false) || last_factor <= 1 || team_.control().out_of_time())
    return;
  const double reach = (factor - 1) * last_factor / (last_factor - 1);
  for (Index i = 0; i < qp_.size(); ++i) {
    const double last = last_solution_[i];
    if (last == last_factor * older[i]) continue;  // it has stayed on a bound
    qp_.beta[i] = std::clamp(last + reach * (last - older[i]), qp_.lower[i], qp_.upper[i]);
  }
  make_feasible(qp_, team_.control());
  if (!keeps_gradient([&] { refresh(tol * unit_); })) objective_ = kNaN;
}

StopReason Smo::solve(Monitor& monitor, double largest_unit) {
  monitor.begin("smo");
  if (!std::exchange(has_started_, true)) start(monitor);
  StopReason reason = StopReason::kMaxTime;
  if (has_lost_gradient_) return reason;
  // Even a lost gradient is recent for the free variables, which fix the multipliers.
  if (!keeps_gradient([&] { reason = solve_from_gradient(monitor, largest_unit); }))
    multipliers_ = find_multipliers(qp_, kInfinity, team_.control());
  return reason;
}

// The steps go by an estimate of a free margin. The verdict must hold for the margin itself.
StopReason Smo::solve_from_gradient(Monitor& monitor, double largest_unit) {
  const bool is_cold = selection_.rounds() == 0 && simd::max_magnitude(qp_.beta) == 0;
  // A limit on the steps could leave the last regions with none.
  const bool is_free = monitor.iterations_left() / kInnerStepsPerVariable >= qp_.size();
  if (is_cold && is_free && options_.shrinking && options_.unbounded_ratio == 0)
    start_from_regions(monitor);
  for (largest_unit_ = largest_unit;; largest_unit_ = unit_ / 2) {
    const StopReason reason = solve_in_unit(monitor);
    violation_ = std::max(violation_, 0.0);
    multipliers_ = find_multipliers(qp_, violation_, team_.control());
    const auto [first, second] = multipliers_;
    const double unit = unit_for(std::abs(qp_.groups() == 2 ? (second - first) / 2 : first));
    if (reason != StopReason::kConverged || violation_ <= monitor.tol() * unit) return reason;
  }
}

StopReason Smo::solve_in_unit(Monitor& monitor) {
  const StopReason reason = iterate(monitor);
  if (reason == StopReason::kConverged) return reason;
  if (reason == StopReason::kMaxTime || reason == StopReason::kUnbounded) {
    audit_all_rows();  // but spend no more time on recomputing them
    violation_ = survey_.take(active_.rows());
    return reason;
  }
  return certify(monitor.tol()) ? StopReason::kConverged : reason;
}

double Smo::unit_for(double margin) const {
  return std::min(std::max(options_.unit, options_.has_free_margin ? margin : 0), 1.0);
}

// Each multiplier lies between the ends of its group's violation. The margin is half the distance
// between two multipliers, or the distance of a single one from zero.
double Smo::least_margin() const {
  const auto range = [&](int group) -> std::pair<double, double> {
    const Violation ends = survey_.violation(group);
    const double radius = std::isinf(ends.size()) ? 0 : std::abs(ends.size()) / 2;
    return {ends.middle() - radius, ends.middle() + radius};
  };
  const auto [low, high] = range(0);
  if (qp_.groups() == 1) return std::max(low, -high);
  return std::max(range(1).first - high, low - range(1).second) / 2;
}

StopReason Smo::iterate(Monitor& monitor) {
  objective_ = objective();
  StallWatch watch(qp_.size());
  bool has_restored = false;
  const Index first_round = selection_.rounds();
  for (Index work = 0, failures = 0;;) {
    const double gap = survey_.take(active_.rows());
    unit_ = std::min(largest_unit_, unit_for(std::max(gap / 2, least_margin())));
    const bool is_single = precision_ == Precision::kSingle;
    const double tol = monitor.tol() * unit_, goal = is_single ? kSingleHeadroom * tol : tol;
    monitor.record(objective_, gap > 0 ? gap / unit_ : 0);

    if (active_.is_shrunk() && gap <= (has_restored ? goal : kFirstRestore * tol)) {
      audit_all_rows();
      const bool is_slow = selection_.rounds() >= first_round + kManyRounds;
      if (is_single && !has_restored && is_slow) {
        audit_.recompute_margin(kHarmlessError * tol);
        objective_ = objective();
      }
      has_restored = true;
      watch.reset();
      continue;
    }
    if (is_unbounded() && !is_single) return StopReason::kUnbounded;
    if (gap <= goal) {
      if (certify(monitor.tol())) return StopReason::kConverged;
      if (++failures == kMostFailures || audit_.noise_floor(Precision::kDouble) > tol) {
        return StopReason::kStalled;
      }
      if (failures == kFailuresInSingle) precision_ = Precision::kDouble;
      continue;
    }
    if (const auto limit = monitor.limit_reached()) return *limit;
    if ((is_single || active_.is_shrunk()) && is_refresh_due(tol)) {
      refresh(tol);
      has_refreshed_ = true;
      continue;
    }
    if (watch.has_stalled(gap, std::exchange(work, 0)) ||
        (gap < audit_.noise_floor(precision_) && gap < audit_.running_noise(precision_)) ||
        is_unbounded()) {
      if (!is_single) return StopReason::kStalled;
      certify(monitor.tol());
      precision_ = Precision::kDouble;
      watch.reset();
      continue;
    }
    work = take_round(gap, goal, monitor);
  }
}

// Returns its work, in pair steps. The survey must be up to date.
Index Smo::take_round(double gap, double goal, Monitor& monitor) {
  if (options_.shrinking && qp_.size() > kSmallProblem && active_.shrink(survey_)) {
    survey_.take(active_.rows());
    selection_.drop_departed();
  }
  team_.control().poll();
  selection_.choose(precision_);
  const double target = std::max(selection_.reduction() * gap, kSingleHeadroom * goal);
  return precision_ == Precision::kSingle ? improve(scratch_.single_sets, target, monitor)
                                          : improve(scratch_.double_sets, target, monitor);
}

// With a large C, the steps cost far more than kernel values, and most would go to the wrong
// problem: one that lacks rows which were set aside too soon, and has a gradient spoilt by float32.
// So whenever they have cost as much as a fresh float64 gradient, they get one.
bool Smo::is_refresh_due(double tol) const {
  const double cost_per_value = 2 * gram_.cost();
  return steps_ - steps_at_refresh_ > kStepsPerVariableBeforeRefresh * qp_.size() &&
         steps_cost_ > cost_per_value * qp_.size() * survey_.free_count() / 2 &&
         steps_cost_ > cost_per_value * audit_.values_to_recompute_all(tol);
}

void Smo::refresh(double tol) {
  active_.restore_rows();
  audit_.recompute_all(tol);
  objective_ = objective();
  steps_cost_ = 0;
  steps_at_refresh_ = steps_;
}

// Brings every row's gradient, and the bound on its error, up to date.
void Smo::audit_all_rows() {
  if (active_.is_shrunk()) audit_.note_update();
  active_.restore(precision_);
  team_.control().poll();
  audit_.bound_errors(precision_);
}

// Bounds the violation, and returns whether it is within the tolerance. Where float64 itself cannot
// resolve that, the bound is its noise.
bool Smo::certify(double relative_tol) {
  const double tol = relative_tol * unit_;
  audit_all_rows();
  audit_.settle_doubts(tol, kObjectiveErrorPerTol * relative_tol * std::abs(objective_),
                       options_.is_path);
  steps_cost_ = 0;
  objective_ = objective();
  violation_ = worst_of(audit_.worst_case());
  const double noise = audit_.noise_floor(Precision::kDouble);
  if (noise > tol) violation_ = std::max(violation_, noise);
  return violation_ <= tol;
}

// A negative ||w||^2, from an indefinite kernel, lets a hard margin's objective grow without bound.
bool Smo::is_unbounded() const {
  if (options_.unbounded_ratio == 0) return false;
  if (!options_.has_free_margin &&
      audit_.noise_floor(Precision::kDouble) > simd::max_magnitude(qp_.linear)) {
    return true;  // the objective is lost in rounding too
  }
  const double linear = simd::dot(qp_.beta, qp_.linear), squared_norm = 2 * (linear - objective_);
  const double weight = linear + std::abs(qp_.sums[0]) + std::abs(qp_.sums[1]);
  const double size =
      options_.has_free_margin ? std::abs(squared_norm) : std::max(squared_norm, 0.0);
  const bool is_elusive =
      options_.has_free_margin && least_margin() <= 0 &&
      steps_ > kStepsForThinMargin + kStepsPerVariableForThinMargin * qp_.size();
  const double ratio = options_.unbounded_ratio * (is_elusive ? kThinMargin : 1);
  return weight > 0 && std::sqrt(size) < ratio * weight;
}

// Each part of the working set is solved against the same gradient. Two such steps cannot lower the
// objective: by Cauchy-Schwarz, their interaction is at most the sum of their gains.
template <class T>
Index Smo::improve(std::array<WorkingSet<T>, 2>& sets, double target, Monitor& monitor) {
  const Indices members = selection_.members();
  const Index size = std::ssize(members), parts = selection_.parts();
  const Vector old_beta = gather(qp_.beta, members), old_gradient = gather(qp_.gradient, members);
  for (Index k = 0; k < parts; ++k) sets[k].load_block(gram_, selection_.part(k));
  const Index steps_each = std::min(kInnerStepsPerVariable * size, monitor.iterations_left());
  const double step_cost = kStepCost + kStepCostPerVariable * size / parts;
  typename WorkingSet<T>::Effort efforts[2];
  {
    // Pair steps have no parallel loop, so the other threads settle what departed rows are owed.
    const Control::Abandonable brief(false);
    const double expected = step_cost * std::max(last_steps_, size);
    const bool pays = active_.has_debts();
    team_.run(parts + pays, expected, [&](Index k) {
      if (k == parts) {
        active_.pay_debts(expected / gram_.cost(), precision_);
      } else {
        efforts[k] = sets[k].optimise(qp_, target, (steps_each + k) / parts, team_);
      }
    });
    if (pays) audit_.note_update();
  }
  last_steps_ = efforts[0].steps + efforts[1].steps;
  const Index work = last_steps_ + efforts[0].extra_work + efforts[1].extra_work;
  monitor.count(last_steps_);
  steps_ += last_steps_;
  steps_cost_ += work * step_cost;
  for (Index k = 0; k < parts && sizeof(T) == 8; ++k)
    audit_.note_kernel_value(sets[k].largest_value());

  std::vector<Index> moved;
  Vector change, block_product(size), change_by_member(size);
  std::vector<Index> ascending = index_range(0, size);
  std::ranges::inplace_merge(ascending, ascending.begin() + selection_.part(0).size(), {},
                             [&](Index k) { return members[k]; });
  for (const Index k : ascending) {
    const Index row = members[k];
    if (qp_.beta[row] == old_beta[k]) continue;
    moved.push_back(row);
    change.push_back(change_by_member[k] = qp_.beta[row] - old_beta[k]);
    audit_.note_move(row, old_beta[k], qp_.beta[row]);
  }
  audit_.note_update();
  const bool is_whole = size == std::ssize(active_.rows()) && parts == 1;
  const auto update = [&] { active_.update_gradient(active_.rows(), moved, change, precision_); };
  const bool is_cut = !is_whole && !keeps_gradient(update);
  if (is_whole) sets[0].add_block_product(change_by_member, block_product);
  if (is_cut) {
    const Control::Abandonable brief(false);
    for (Index k = 0, first = 0; k < parts; first += selection_.part(k++).size()) {
      const Indices part = selection_.part(k);
      gram_.product(part, moved, change, 1, precision_,
                    std::span(block_product).subspan(first, part.size()));
    }
  }
  for (Index k = 0; k < size; ++k) qp_.gradient[members[k]] -= block_product[k];
  for (Index k = 0; k < size; ++k) {
    objective_ += change_by_member[k] * (old_gradient[k] + qp_.gradient[members[k]]) / 2;
  }
  if (is_cut) throw OutOfTime{};  // now that the objective is that of the new beta
  return work + size;
}

}  // namespace pylinclf
