// What the primal and the dual perceptron share: the order of the rows, and when to stop.
#pragma once

#include <cmath>

#include "../core/random.hpp"
#include "../core/report.hpp"
#include "../losses/loss.hpp"

namespace pylinclf {

struct PerceptronOptions {
  StopRule rule;  // a NaN `tol` turns the rule below off
  // Stop after this many passes in a row whose mean loss is not `tol` under the best so far.
  Index patience;
  bool has_intercept;
  bool averages;
  bool shuffles;
  uint64_t seed;
};

// A count of visits that starts below this cannot overflow.
inline constexpr Index kMostVisits = Index{1} << 62;

struct PassResult {
  Index mistakes = 0;
  double loss = 0;  // sum of max(0, -y score), as each row was met

  // Returns whether the row is a mistake.
  bool judge(double margin) {
    require_in_range(std::isfinite(margin),
                     "the scores overflow: the magnitude of X or of the weights is too large");
    if (margin > 0) return false;
    ++mistakes;
    loss -= margin;
    return true;
  }
};

// Calls pass(order), which returns a PassResult, until one makes no mistake or they stop improving.
// `row_cost` is the time of one visit, in multiply-adds.
template <class Pass>
Report run_passes(Targets targets, const PerceptronOptions& options, double row_cost,
                  Control& control, Pass pass) {
  std::vector<Index> order = index_range(0, std::ssize(targets.costs));
  std::erase_if(order, [&](Index row) { return targets.costs[row] == 0; });
  const double rows = std::max<size_t>(order.size(), 1);

  // With no `tol` and no `max_iter`, a fit on inseparable data must still end. Data with a thin
  // margin can need many passes, so we allow about a second's work after the last pass that set a
  // new low in mistakes.
  constexpr double kIdleWork = 1e10, kLeastIdlePasses = 200;
  const bool is_open_ended = std::isnan(options.rule.tol) && options.rule.max_iter < 0;
  const double patience =
      is_open_ended ? std::max(kLeastIdlePasses, kIdleWork / (rows * row_cost)) : options.patience;

  Monitor monitor({0, options.rule.max_iter}, control);
  monitor.begin("perceptron");
  Random random(options.seed);
  double best = kInfinity, loss = kNaN;
  for (Index idle_passes = 0;;) {
    if (const auto limit = monitor.limit_reached()) return monitor.finish(*limit, loss, kNaN, kNaN);
    if (options.shuffles) random.shuffle(order);
    PassResult result;
    if (!control.in_time([&] { result = pass(order); }, rows * row_cost))
      return monitor.finish(StopReason::kMaxTime, loss, kNaN, kNaN);
    loss = result.loss;
    monitor.count();
    monitor.record(loss, result.mistakes / rows);
    if (result.mistakes == 0) return monitor.finish(StopReason::kConverged, loss, kNaN, kNaN);

    const double score = is_open_ended ? result.mistakes : loss / rows;
    const bool is_idle = is_open_ended ? score >= best : score > best - options.rule.tol;
    idle_passes = is_idle ? idle_passes + 1 : 0;
    best = std::min(best, score);
    if (idle_passes >= patience) return monitor.finish(StopReason::kStalled, loss, kNaN, kNaN);
  }
}

}  // namespace pylinclf
