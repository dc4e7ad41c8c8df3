#include "working_set.hpp"

#include <cmath>

#include "../../core/route.hpp"
#include "../../simd/dispatch.hpp"
#include "free_step.hpp"

namespace pylinclf {
namespace {

// A well-conditioned working set is solved in about one step per variable.
constexpr Index kStepsPerVariableBeforeNewton = 4;
// One that needs more has its steps lengthened by this factor, as in successive over-relaxation.
constexpr double kOverRelaxation = 1.5;
constexpr Index kStepsBetweenPolls = 4096;

// Costs in cycles, to weigh Newton steps against the pair steps that they replace.
double pair_step_cost(Index width) { return 150 + width; }
double factoring_cost(Index free) { return free * (free * (8 + free / 30.0) + 100); }
double dropping_cost(Index free) { return free * (2.0 * free + 100); }

}  // namespace

template <class T>
void WorkingSet<T>::load_block(Gram& gram, Indices members) {
  if (std::ranges::equal(members, members_)) return;
  const Index size = std::ssize(members);
  const Index lanes = simd::tile_ops<T>().lanes;
  width_ = round_up(size, lanes);
  stride_ = width_ | lanes;  // an odd number of vectors, so that rows spread over the cache's sets
  const std::vector<T*> lines = line_starts(block_.reserve(size * stride_), size, stride_);
  std::fill_n(diagonal_.reserve(width_), width_, 0);
  // A step changes the gradient by columns of K. Values from outside, which are float64, need not
  // be quite symmetric.
  gram.block(members, members, Lines<T>{lines, std::is_same_v<T, double>});
  for (Index i = 0; i < size; ++i) {
    std::fill(lines[i] + size, lines[i] + width_, 0);
    diagonal_[i] = lines[i][i];
  }
  members_.assign(members.begin(), members.end());

  using Limits = std::numeric_limits<T>;
  const T largest = simd::max_magnitude(diagonal_.data(), width_);
  min_curvature_ = std::max(largest, std::sqrt(Limits::min())) * Limits::epsilon();
}

template <class T>
double WorkingSet<T>::largest_value() const {
  double largest = 0;
  for (Index i = 0; i < std::ssize(members_); ++i) {
    largest = std::max(largest, simd::max_magnitude(&block_[i * stride_], width_));
  }
  return largest;
}

template <class T>
void WorkingSet<T>::load_variables(const BoxQp& whole) {
  qp_.lower = gather(whole.lower, members_);
  qp_.upper = gather(whole.upper, members_);
  qp_.beta = gather(whole.beta, members_);
  qp_.split = whole.split_among(members_);
  const Index masks = qp_.groups() * width_;
  std::fill_n(gradient_.reserve(width_), width_, 0);
  std::fill_n(rise_mask_.reserve(masks), masks, -kInfinity);
  std::fill_n(fall_mask_.reserve(masks), masks, kInfinity);

  // Only differences of gradients within a group matter. Subtracting the highest keeps them
  // accurate in float32.
  for (int group = 0; group < qp_.groups(); ++group) {
    double top = -kInfinity;
    for (Index k = qp_.begin(group); k < qp_.end(group); ++k) {
      top = std::max(top, qp_.may_rise(k) ? whole.gradient[members_[k]] : top);
    }
    for (Index k = qp_.begin(group); k < qp_.end(group); ++k) {
      gradient_[k] = whole.gradient[members_[k]] - (top > -kInfinity ? top : 0);
      refresh_masks(k);
    }
  }
}

template <class T>
void WorkingSet<T>::refresh_masks(Index i) {
  const Index place = qp_.group_of(i) * width_ + i;
  rise_mask_[place] = qp_.may_rise(i) ? 0 : -kInfinity;
  fall_mask_[place] = qp_.may_fall(i) ? 0 : kInfinity;
}

// A search of one group, over the members from `begin` to `end`, which are whole vectors.
template <class T>
simd::PairSearch<T> WorkingSet<T>::search_in(int group, Index begin, Index end) {
  const Index masks = group * width_ + begin;
  return {end - begin, &gradient_[begin], &diagonal_[begin], &rise_mask_[masks],
          &fall_mask_[masks]};
}

template <class T>
typename WorkingSet<T>::Effort WorkingSet<T>::optimise(BoxQp& whole, double target, Index max_steps,
                                                       Team& team) {
  const auto& ops = simd::tile_ops<T>();
  load_variables(whole);
  const int last_group = qp_.groups() - 1;
  int group = 0;
  const auto find_extremes = [&] {
    return ops.update_gradient(search_in(group, 0, width_), 0, kernel_row(0), kernel_row(0));
  };
  simd::Extremes<T> extremes = find_extremes();
  const auto is_violated = [&] { return extremes.highest_riser - extremes.lowest_faller > target; };

  const bool has_no_bound = qp_.upper[0] - qp_.lower[0] == kInfinity;
  const double first_violation = extremes.highest_riser - extremes.lowest_faller;

  Effort effort;
  const Index patience = kStepsPerVariableBeforeNewton * qp_.size();
  while (effort.steps < max_steps) {
    if (!is_violated() && last_group > 0) {
      group = 1 - group;
      extremes = find_extremes();
    }
    if (!is_violated()) break;
    const Index riser = extremes.best_riser, first = qp_.begin(group) & -ops.lanes;
    if (qp_.group_of(riser) != group || !qp_.may_rise(riser)) break;  // after an overflow
    const simd::PairSearch<T> own = search_in(group, first, round_up(qp_.end(group), ops.lanes));
    const Index faller =
        first + ops.best_faller(own, riser - first, kernel_row(riser) + first, min_curvature_);
    const double slope = gradient_[riser] - gradient_[faller];
    if (!(slope > 0) || own.fall_mask[faller - first] != 0) break;  // likewise

    const T curvature = (diagonal_[riser] + diagonal_[faller]) - 2 * kernel_row(riser)[faller];
    const double room = std::min(qp_.room(riser, 1), qp_.room(faller, -1));
    const double stretch = effort.steps > qp_.size() ? kOverRelaxation : 1;
    const double step = std::min(stretch * slope / std::max(curvature, min_curvature_), room);
    qp_.move(riser, step);
    qp_.move(faller, -step);
    refresh_masks(riser);
    refresh_masks(faller);
    group = last_group - group;
    extremes = ops.update_gradient(search_in(group, 0, width_), step, kernel_row(riser),
                                   kernel_row(faller));

    if (++effort.steps % kStepsBetweenPolls == 0) {
      if (team.control().out_of_time()) break;
      team.control().poll();
    }
    // With no curvature and no bound, the problem may be unbounded. Smo checks for that.
    if (curvature < min_curvature_ && room == kInfinity) break;
    if (effort.steps % patience == 0) {
      if (const Index work = take_newton_steps(steps_since_newton_ += patience, team)) {
        effort.extra_work += work;
        steps_since_newton_ = 0;
        extremes = find_extremes();
      }
      // With no bound, beta can grow until its rounding swamps the gradient, and then overflow.
      if (has_no_bound && min_curvature_ * simd::max_magnitude(qp_.beta) > first_violation) break;
    }
  }
  for (Index k = 0; k < qp_.size(); ++k) whole.beta[members_[k]] = qp_.beta[k];
  return effort;
}

// Takes Newton steps for about as long as `budget` pair steps took, so they at worst double the
// time. It does nothing if that is too little for a factorisation. Returns the work it spent.
template <class T>
Index WorkingSet<T>::take_newton_steps(Index budget, Team& team) {
  std::vector<Index> free = index_range(0, qp_.size());
  std::erase_if(free, [&](Index i) { return !qp_.is_free(i); });
  const Index count = std::ssize(free);
  const double cycles = budget * pair_step_cost(width_);
  if (count < 3 || 2 * factoring_cost(count) > cycles || !is_chosen("free_steps")) return 0;

  BoxQp part{{}, gather(qp_.lower, free), gather(qp_.upper, free), gather(qp_.beta, free), {}};
  part.split = qp_.split_among(free);
  Vector kernel;
  kernel.reserve(count * count);
  for (const Index i : free) {
    part.gradient.push_back(gradient_[i]);
    for (const Index j : free) kernel.push_back(kernel_row(i)[j]);
  }
  // Allow some drops whatever the budget: they are cheap, and a singular problem needs them.
  constexpr double kMinDrops = 32;
  step_free_variables(part, kernel, std::numeric_limits<T>::epsilon(),
                      std::max(cycles / dropping_cost(count), kMinDrops), team);

  Vector change(qp_.size()), gradient(gradient_.data(), gradient_.data() + qp_.size());
  for (Index k = 0; k < count; ++k) {
    change[free[k]] = qp_.beta[free[k]] - part.beta[k];
    qp_.beta[free[k]] = part.beta[k];
    refresh_masks(free[k]);
  }
  add_block_product(change, gradient);
  std::ranges::copy(gradient, gradient_.data());
  return budget;
}

template <class T>
void WorkingSet<T>::add_block_product(Values coef, std::span<double> sums) {
  Vector factors;
  std::vector<const T*> lines;
  for (Index k = 0; k < std::ssize(coef); ++k) {
    if (coef[k] == 0) continue;
    factors.push_back(coef[k]);
    lines.push_back(kernel_row(k));
  }
  simd::tile_ops<T>().add_lines(factors.data(), lines.data(), lines.size(), sums.size(),
                                sums.data());
}

template class WorkingSet<float>;
template class WorkingSet<double>;

}  // namespace pylinclf
