#include "solvers/svm/smo.hpp"

#include <cmath>
#include <utility>

#include "simd/dispatch.hpp"

namespace pylinclf {
namespace {
// Up to this size the whole problem is one working set, in float64.
constexpr Index kSmallProblem = 320;
// With a cheap kernel, rounds over this few rows would compute their whole block several times.
constexpr Index kSmallCheapProblem = 1280;
constexpr double kCheapKernel = 100;

// The working set grows while free variables crowd it, since they need to move together, and
// shrinks while they are few, since its square block then costs more than it saves.
constexpr Index kSmallestSet = 256, kLargestSet = 2048;
constexpr double kCrowdedShare = 0.5, kSparseShare = 0.35;
constexpr double kSetGrowth = 1.5, kSetDecay = 0.8;

// Solving a working set further than this is undone by the next one, unless it is the only one.
constexpr double kInnerReduction = 0.2;
constexpr double kWholeReduction = 1e-3;
constexpr Index kInnerStepsPerVariable = 100;

// float32 stops this far under `tol`, to leave room for its errors.
constexpr double kSingleHeadroom = 0.9;
// Shrinking errs most at the start, so all rows return once, when the violation is this many `tol`.
constexpr double kFirstRestore = 10;
// After this many rounds, the last digits are slow too, and must not be spent on a wrong gradient.
constexpr Index kManyRounds = 40;
// The estimate of the objective's relative error, which is generous, may reach this times `tol`.
constexpr double kObjectiveErrorPerTol = 5e-3;

// Counts work, in pair steps, since the violation last halved.
class StallWatch {
 public:
  explicit StallWatch(Index patience) : patience_(patience) {}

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
      audit_(qp, gram),
      is_member_(qp.size()),
      joined_in_round_(qp.size()),
      set_size_(kSmallestSet) {
  scratch.single_set.forget_block();
  scratch.double_set.forget_block();
  choose_precision();
  qp_.gradient.resize(qp.size());
  audit_.recompute(active_.rows(), precision_);
}

void Smo::choose_precision() {
  const double diagonal = audit_.largest_diagonal();
  const bool suits_single = qp_.size() > kSmallProblem && options_.unbounded_ratio == 0 &&
                            diagonal > 1e-9 && diagonal < 1e12;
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
  objective_ = objective();
  StallWatch watch(1'000'000 + 500 * qp_.size());
  bool has_restored = false;
  const Index first_round = round_;
  for (Index work = 0;;) {
    const Violation violation = active_.violation();
    const double gap = violation.size();
    const bool is_single = precision_ == Precision::kSingle;
    const double goal = is_single ? kSingleHeadroom * tol : tol;
    monitor.record(objective_, std::max(gap, 0.0));

    if (active_.is_shrunk() && gap <= (has_restored ? goal : kFirstRestore * tol)) {
      active_.restore(precision_);
      if (is_single && !has_restored && round_ >= first_round + kManyRounds) refine_gradient(tol);
      has_restored = true;
      watch.reset();
      continue;
    }
    if (is_unbounded()) return take_stock(), StopReason::kUnbounded;
    if (gap <= goal) {
      if (const auto reason = verdict(tol)) return *reason;
      continue;
    }
    if (const auto limit = monitor.limit_reached()) return take_stock(), *limit;
    if (watch.has_stalled(gap, std::exchange(work, 0)) || gap < audit_.noise_floor(precision_)) {
      take_stock();
      if (!is_single) return StopReason::kStalled;
      leave_single_precision();
      watch.reset();
      continue;
    }

    if (options_.shrinking && qp_.size() > kSmallProblem && active_.shrink(violation)) {
      std::erase_if(members_, [&](Index row) {
        return active_.is_settled(row, violation) && std::exchange(is_member_[row], false);
      });
    }
    choose_working_set(violation);
    const double reduction = std::ssize(members_) == qp_.size() ? kWholeReduction : kInnerReduction;
    const double target = std::max(reduction * gap, kSingleHeadroom * goal);
    work = is_single ? improve(scratch_.single_set, target, monitor)
                     : improve(scratch_.double_set, target, monitor);
  }
}

// Brings every row's gradient, and the estimate of its error, up to date.
void Smo::take_stock() {
  active_.restore(precision_);
  precision_ == Precision::kSingle ? audit_.measure_errors() : audit_.bound_errors();
}

// Removes the errors so far, if they matter. Those of later float32 steps are as small as the
// steps.
void Smo::refine_gradient(double tol) {
  audit_.measure_errors();
  if (audit_.worst_case().size() <= active_.violation().size() + 4 * tol) return;
  audit_.repair_doubtful_rows();
  objective_ = objective();
}

void Smo::leave_single_precision() {
  precision_ = Precision::kDouble;
  audit_.repair_doubtful_rows();
  objective_ = objective();
}

// The running gradient meets `tol`. Does the true one? If that is open, repairs it and goes on.
std::optional<StopReason> Smo::verdict(double tol) {
  take_stock();
  if (audit_.worst_case().size() <= tol) {
    audit_.repair_objective(kObjectiveErrorPerTol * tol * std::abs(objective_));
    return audit_.noise_floor(Precision::kDouble) <= tol ? StopReason::kConverged
                                                         : StopReason::kStalled;
  }
  leave_single_precision();
  return std::nullopt;
}

bool Smo::is_unbounded() const {
  if (options_.unbounded_ratio == 0) return false;
  const double linear = simd::dot(qp_.beta, qp_.linear);
  const double quadratic = 2 * (linear - objective_);
  return linear > 0 && std::sqrt(std::max(quadratic, 0.0)) < options_.unbounded_ratio * linear;
}

void Smo::choose_working_set(Violation violation) {
  ++round_;
  const Indices active = active_.rows();
  const Index free = std::ranges::count_if(members_, [&](Index i) { return qp_.is_free(i); });
  if (free > kCrowdedShare * set_size_) {
    set_size_ = std::min<Index>(kLargestSet, set_size_ * kSetGrowth);
  } else if (free < kSparseShare * set_size_) {
    set_size_ = std::max<Index>(kSmallestSet, set_size_ * kSetDecay);
  }

  const Index small = gram_.cost() < kCheapKernel ? kSmallCheapProblem : kSmallProblem;
  if (std::ssize(active) <= std::max(set_size_, small)) {
    members_.assign(active.begin(), active.end());
  } else {
    // Keep free variables first, and of those the newest, so that no one stays for ever.
    std::ranges::sort(members_, std::greater{},
                      [&](Index i) { return std::tuple(qp_.is_free(i), joined_in_round_[i], i); });
    while (std::ssize(members_) > set_size_ / 2) {
      is_member_[members_.back()] = false;
      members_.pop_back();
    }
    for (const Index row :
         active_.worst_violators(violation, set_size_ - members_.size(), is_member_)) {
      members_.push_back(row);
      joined_in_round_[row] = round_;
    }
    std::ranges::sort(members_);
  }
  for (const Index row : members_) is_member_[row] = true;
}

// One round. Returns its work, in pair steps.
template <class T>
Index Smo::improve(WorkingSet<T>& set, double target, Monitor& monitor) {
  const Index size = std::ssize(members_);
  const Vector old_beta = gather(qp_.beta, members_), old_gradient = gather(qp_.gradient, members_);
  set.load_block(gram_, members_);
  const auto effort = set.optimise(
      qp_, target, std::min(kInnerStepsPerVariable * size, monitor.iterations_left()), team_);
  monitor.count(effort.steps);

  std::vector<Index> moved;
  Vector change, block_product(size), change_by_member(size);
  for (Index k = 0; k < size; ++k) {
    const Index row = members_[k];
    if (qp_.beta[row] == old_beta[k]) continue;
    moved.push_back(row);
    change.push_back(change_by_member[k] = qp_.beta[row] - old_beta[k]);
    audit_.note_move(row, old_beta[k], qp_.beta[row]);
  }
  if (size == std::ssize(active_.rows())) {
    set.add_block_product(change_by_member, block_product);
    for (Index k = 0; k < size; ++k) qp_.gradient[members_[k]] -= block_product[k];
  } else {
    active_.update_gradient(active_.rows(), moved, change, precision_);
  }
  for (Index k = 0; k < size; ++k) {
    objective_ += change_by_member[k] * (old_gradient[k] + qp_.gradient[members_[k]]) / 2;
  }
  return effort.steps + effort.extra_work + size;
}

}  // namespace pylinclf
