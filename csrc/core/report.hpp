// When a solver stops, and what it says about its result.
#pragma once

#include <optional>
#include <string>

#include "control.hpp"

namespace pylinclf {

// From the best ending to the worst.
enum class StopReason { kConverged, kMaxIter, kStalled, kMaxTime, kUnbounded };

struct StopRule {
  double tol = 0;
  Index max_iter = -1;  // negative: no limit
};

struct Checkpoint {
  Index iteration;
  double objective;
  double criterion;  // the quantity that `tol` bounds
};

// The outcome of one subproblem. NaN stands for a quantity that the problem does not have.
struct Report {
  StopReason reason = StopReason::kConverged;
  Index iterations = 0;
  double objective = kNaN;
  double duality_gap = kNaN;
  double kkt_violation = kNaN;
  std::vector<Checkpoint> history;
  std::string route;  // the solvers that ran, in order, joined by "+"

  // Adds a solver to the route, unless it is there.
  void add_to_route(std::string_view solver);
  // Restates it for an objective that is so many times as large.
  void rescale(double factor);
};

// One report for all the subproblems of a fit: their sums, and their worst cases. It has no
// history.
Report merged(std::span<const Report> reports);

// Follows one subproblem, such as one pair of classes. It counts iterations, keeps a bounded
// history, reports progress and applies the user's limits. Solvers that take over from each other
// share one Monitor.
class Monitor {
 public:
  Monitor(StopRule rule, Control& control) : rule_(rule), control_(control) {}

  double tol() const { return rule_.tol; }
  Control& control() const { return control_; }
  Index iterations_left() const;
  void begin(const char* solver) { report_.add_to_route(solver); }
  void count(Index iterations = 1) { report_.iterations += iterations; }
  // Forgets the iterations and the history, for a solver that starts afresh.
  void restart();
  // For a part of the work that another solver does to its own `tol`. It shows no progress.
  Monitor for_part(double tol) const { return for_part(tol, iterations_left()); }
  Monitor for_part(double tol, Index max_iter) const;
  void record(double objective, double criterion);

  // The limit that has been reached, if any. Throws if the call is cancelled.
  std::optional<StopReason> limit_reached();

  Report finish(StopReason reason, double objective, double duality_gap, double kkt_violation);
  // For a subproblem that had no time to measure its model.
  Report give_up(double objective = kNaN) {
    return finish(StopReason::kMaxTime, objective, kInfinity, kInfinity);
  }

 private:
  void show_progress(double share);

  const StopRule rule_;
  Control& control_;
  Report report_;
  std::optional<Checkpoint> latest_;
  Index records_ = 0;
  Index record_spacing_ = 1;
  double first_criterion_ = kNaN;
  double progress_ = 0;
};

}  // namespace pylinclf
