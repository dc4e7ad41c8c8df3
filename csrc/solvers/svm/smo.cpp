#include "smo.hpp"

#include <cmath>
#include <utility>

#include "../../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// After this many pair steps per variable, a round ends and a new working set is chosen.
constexpr Index kInnerStepsPerVariable = 100;

// An easy problem ends within so many rounds, and has then touched few rows of a block this large.
constexpr Index kLazyRounds = 3, kFewestLazyRows = 128;

// Between these, the squares and quotients of a pair search stay inside the range of float32.
constexpr double kSmallestSingleDiagonal = 1e-9, kLargestSingleDiagonal = 1e12;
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

// Counts work, in pair steps, since the violation last halved.
class StallWatch {
 public:
  explicit StallWatch(Index size) : patience_(kPatience + kPatiencePerVariable * size) {}

  bool has_stalled(double violation, Index work) {
    idle_work_ += work;
    if (violation < best_ / 2) {
      best_ = violation;
      idle_work_ = 0;
    }
    return idle_work_ > patience_;
  }

  void reset() {
    best_ = kInfinity;
    idle_work_ = 0;
  }

 private:
  // Far more than an ill-conditioned problem needs, and yet only seconds.
  static constexpr Index kPatience = 1'000'000, kPatiencePerVariable = 500;

  const Index patience_;
  double best_ = kInfinity;
  Index idle_work_ = 0;
};

}  // namespace

Index Smo::block_bytes(Index size) {
  const Index side = std::min(size, kLargestSet);
  return side * side * (sizeof(float) + sizeof(double));
}

Smo::Smo(BoxQp& qp, Gram& gram, SmoOptions options, SmoScratch& scratch, Team& team)
    : qp_(qp),
      gram_(gram),
      options_(options),
      scratch_(scratch),
      team_(team),
      active_(qp, gram),
      survey_(qp, team),
      audit_(qp, gram),
      selection_(qp, gram, survey_) {
  scratch.single_set.forget_block();
  scratch.double_set.forget_block();
  choose_precision();
  qp_.gradient = qp_.linear;
  std::vector<Index> support = index_range(0, qp.size());
  std::erase_if(support, [&](Index i) { return qp_.beta[i] == 0; });
  for (const Index i : support) audit_.note_move(i, 0, qp_.beta[i]);
  active_.update_gradient(active_.rows(), support, gather(qp_.beta, support), precision_);
  audit_.note_update();
}

void Smo::choose_precision() {
  const double diagonal = audit_.largest_diagonal();
  const bool suits_single = qp_.size() > kSmallProblem && options_.unbounded_ratio == 0 &&
                            diagonal > kSmallestSingleDiagonal && diagonal < kLargestSingleDiagonal;
  precision_ = suits_single ? gram_.fastest_precision() : Precision::kDouble;
}

double Smo::objective() const {
  return (simd::dot(qp_.beta, qp_.linear) + simd::dot(qp_.beta, qp_.gradient)) / 2;
}

void Smo::scale_bounds(double factor) {
  for (Index i = 0; i < qp_.size(); ++i) {
    qp_.lower[i] *= factor;
    qp_.upper[i] *= factor;
    qp_.beta[i] *= factor;
    qp_.gradient[i] = qp_.linear[i] - factor * (qp_.linear[i] - qp_.gradient[i]);
  }
  audit_.note_scaling(factor);
  choose_precision();
}

StopReason Smo::solve(Monitor& monitor) {
  const double tol = monitor.tol();
  const StopReason reason = iterate(monitor);
  if (reason == StopReason::kConverged) return reason;
  if (reason == StopReason::kMaxTime || reason == StopReason::kUnbounded) {
    audit_all_rows();  // but spend no more time on recomputing them
    violation_ = survey_.take(active_.rows()).size();
    return reason;
  }
  return certify(tol) <= tol ? StopReason::kConverged : reason;
}

StopReason Smo::iterate(Monitor& monitor) {
  const double tol = monitor.tol();
  objective_ = objective();
  StallWatch watch(qp_.size());
  bool has_restored = false;
  const Index first_round = selection_.rounds();
  for (Index work = 0, failures = 0;;) {
    const double gap = survey_.take(active_.rows()).size();
    const bool is_single = precision_ == Precision::kSingle;
    const double goal = is_single ? kSingleHeadroom * tol : tol;
    monitor.record(objective_, std::max(gap, 0.0));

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
    if (is_unbounded()) return StopReason::kUnbounded;
    if (gap <= goal) {
      if (certify(tol) <= tol) return StopReason::kConverged;
      if (++failures == kMostFailures || audit_.noise_floor(Precision::kDouble) > tol) {
        return StopReason::kStalled;
      }
      if (failures == kFailuresInSingle) precision_ = Precision::kDouble;
      continue;
    }
    if (const auto limit = monitor.limit_reached()) return *limit;
    if (watch.has_stalled(gap, std::exchange(work, 0)) || gap < audit_.noise_floor(precision_)) {
      if (!is_single) return StopReason::kStalled;
      certify(tol);
      precision_ = Precision::kDouble;
      watch.reset();
      continue;
    }

    if (options_.shrinking && qp_.size() > kSmallProblem && active_.shrink(survey_)) {
      survey_.take(active_.rows());
      selection_.drop_departed();
    }
    selection_.choose(precision_);
    const double target = std::max(selection_.reduction() * gap, kSingleHeadroom * goal);
    work = is_single ? improve(scratch_.single_set, target, monitor)
                     : improve(scratch_.double_set, target, monitor);
  }
}

// Brings every row's gradient, and the bound on its error, up to date.
void Smo::audit_all_rows() {
  if (active_.is_shrunk()) audit_.note_update();
  active_.restore(precision_);
  audit_.bound_errors(precision_);
}

// Returns a bound on the violation. Where float64 itself cannot resolve `tol`, that is its noise.
double Smo::certify(double tol) {
  audit_all_rows();
  audit_.settle_doubts(tol, kObjectiveErrorPerTol * tol * std::abs(objective_));
  objective_ = objective();
  violation_ = audit_.worst_case().size();
  const double noise = audit_.noise_floor(Precision::kDouble);
  if (noise > tol) violation_ = std::max(violation_, noise);
  return violation_;
}

bool Smo::is_unbounded() const {
  if (options_.unbounded_ratio == 0) return false;
  const double linear = simd::dot(qp_.beta, qp_.linear);
  const double quadratic = 2 * (linear - objective_);
  return linear > 0 && std::sqrt(std::max(quadratic, 0.0)) < options_.unbounded_ratio * linear;
}

// One round. Returns its work, in pair steps.
template <class T>
Index Smo::improve(WorkingSet<T>& set, double target, Monitor& monitor) {
  const Indices members = selection_.members();
  const Index size = std::ssize(members);
  const Vector old_beta = gather(qp_.beta, members), old_gradient = gather(qp_.gradient, members);
  const bool is_lazy =
      gram_.has_cheap_rows() && size >= kFewestLazyRows && selection_.rounds() <= kLazyRounds;
  set.load_block(gram_, members, is_lazy);
  const auto effort = set.optimise(
      qp_, target, std::min(kInnerStepsPerVariable * size, monitor.iterations_left()), team_);
  monitor.count(effort.steps);
  if constexpr (std::is_same_v<T, double>) audit_.note_kernel_value(set.largest_value());

  std::vector<Index> moved;
  Vector change, block_product(size), change_by_member(size);
  for (Index k = 0; k < size; ++k) {
    const Index row = members[k];
    if (qp_.beta[row] == old_beta[k]) continue;
    moved.push_back(row);
    change.push_back(change_by_member[k] = qp_.beta[row] - old_beta[k]);
    audit_.note_move(row, old_beta[k], qp_.beta[row]);
  }
  audit_.note_update();
  if (size == std::ssize(active_.rows()) && (!is_lazy || gram_.is_symmetric())) {
    set.add_block_product(change_by_member, block_product);
    for (Index k = 0; k < size; ++k) qp_.gradient[members[k]] -= block_product[k];
  } else {
    active_.update_gradient(active_.rows(), moved, change, precision_);
  }
  for (Index k = 0; k < size; ++k) {
    objective_ += change_by_member[k] * (old_gradient[k] + qp_.gradient[members[k]]) / 2;
  }
  return effort.steps + effort.extra_work + size;
}

}  // namespace pylinclf
