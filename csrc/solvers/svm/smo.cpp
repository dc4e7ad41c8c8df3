#include "solvers/svm/smo.hpp"

#include <cmath>
#include <cstdlib>
#include <utility>

#include "simd/dispatch.hpp"

namespace pylinclf {
namespace {
double knob(const char* name, double fallback) {
  const char* v = std::getenv(name);
  return v ? std::atof(v) : fallback;
}

// Up to this size the whole problem is one working set, in float64.
const Index kSmallProblem = knob("SMALL", 320);
const Index kSmallestSet = knob("QMIN", 256);
const Index kLargestSet = knob("QMAX", 2048);
const double kSetPerFree = knob("QFREE", 1);
// Solving a working set further than this is undone by the next one.
const double kInnerReduction = knob("RED", 0.1);
const double kKeep = knob("KEEP", 0.5);
const double kTrace = knob("TRACE", 0);
constexpr Index kInnerStepsPerVariable = 100;
// float32 stops this far under `tol`, to leave room for its errors.
constexpr double kSingleHeadroom = 0.9;
// Shrinking errs most at the start, so all rows return once, when the violation is this many `tol`.
const double kFirstRestore = knob("RESTORE", 10);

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
  }
  // The best multiple of beta that is feasible.
  const double linear = simd::dot(qp_.beta, qp_.linear);
  const double quadratic = linear - simd::dot(qp_.beta, qp_.gradient);
  double multiple = quadratic * factor > linear ? std::max(linear / quadratic, 0.0) : factor;
  if (knob("SCALE", 0) == 1) multiple = factor;
  if (knob("SCALE", 0) == 2) multiple = 1;
  if (knob("SCALE", 0) == 3) multiple = 0;
  for (Index i = 0; i < qp_.size(); ++i) {
    qp_.beta[i] *= multiple;
    qp_.gradient[i] = qp_.linear[i] - multiple * (qp_.linear[i] - qp_.gradient[i]);
  }
  audit_.note_scaling(multiple);
  choose_precision();
}

StopReason Smo::solve(Monitor& monitor) {
  const double tol = monitor.tol();
  objective_ = objective();
  StallWatch watch(1'000'000 + 500 * qp_.size());
  bool has_restored = false;
  for (Index work = 0;;) {
    const Violation violation = active_.violation();
    const double gap = violation.size();
    const bool is_single = precision_ == Precision::kSingle;
    const double goal = is_single ? kSingleHeadroom * tol : tol;
    monitor.record(objective_, std::max(gap, 0.0));
    if (kTrace)
      fprintf(stderr, "round %ld gap %g obj %.8g active %zu set %zu work %ld single %d\n", round_,
              gap, objective_, active_.rows().size(), members_.size(), work, is_single);

    if (active_.is_shrunk() && gap <= (has_restored ? goal : kFirstRestore * tol)) {
      has_restored = true;
      active_.restore(precision_);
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
    const double reduction = std::ssize(members_) == qp_.size() ? 1e-3 : kInnerReduction;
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

void Smo::leave_single_precision() {
  precision_ = Precision::kDouble;
  audit_.repair_doubtful_rows();
  objective_ = objective();
}

// The running gradient meets `tol`. Does the true one? If that is open, repairs it and goes on.
std::optional<StopReason> Smo::verdict(double tol) {
  take_stock();
  if (kTrace)
    fprintf(stderr, "verdict worst %g err %g floor %g\n", audit_.worst_case().size(),
            audit_.error(0), audit_.noise_floor(precision_));
  if (audit_.worst_case().size() <= tol) {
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
  if (round_ > 1 && free > kSetPerFree * 0.5 * set_size_)
    set_size_ = std::min(kLargestSet, set_size_ * 5 / 4);
  else if (free < kSetPerFree * 0.35 * set_size_)
    set_size_ = std::max(kSmallestSet, set_size_ * 4 / 5);

  if (std::ssize(active) <= std::max(set_size_, kSmallProblem)) {
    members_.assign(active.begin(), active.end());
  } else {
    // Keep free variables first, and of those the newest, so that no one stays for ever.
    std::ranges::sort(members_, std::greater{},
                      [&](Index i) { return std::tuple(qp_.is_free(i), joined_in_round_[i], i); });
    while (std::ssize(members_) > kKeep * set_size_) {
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
  if (kTrace)
    fprintf(stderr, "   moved %zu steps %ld extra %ld\n", moved.size(), effort.steps,
            effort.extra_work);
  return effort.steps + effort.extra_work + size;
}

}  // namespace pylinclf
