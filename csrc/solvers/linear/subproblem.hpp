// Trains one subproblem of a linear model, at each step of its path, by the solver that suits it.
#pragma once

#include "kept_hessian.hpp"
#include "l2_objective.hpp"
#include "loss_group.hpp"
#include "quadratic_model.hpp"

namespace pylinclf {

// What all subproblems and steps share. Each part is made by the first that needs it.
class SharedRows {
 public:
  SharedRows(const Design& rows, Team& team) : design(rows), team_(team) {}

  Values squared_norms();
  const Columns& columns();

  const Design& design;

 private:
  Team& team_;
  std::mutex mutex_;
  Vector squared_norms_;
  std::optional<Columns> columns_;
};

class Subproblem {
 public:
  Subproblem(SharedRows& rows, const LinearProblem& problem, Index number, Team& team);

  // Steps must come in order. `table` is the start and the result. `slopes`, unless empty, gets the
  // dual point.
  Report train(Index step, std::span<double> table, std::span<double> slopes, Monitor& monitor);

 private:
  Report solve(std::span<double> model, Monitor& monitor);
  bool beats_zero(Values model);
  double centre_intercept(std::span<double> model);
  std::optional<Report> try_dual_descent(std::span<double> model, Monitor& monitor);
  void start_dual_from(Values model);

  SharedRows& rows_;
  const LinearProblem& problem_;
  Team& team_;
  LossGroup loss_;
  KeptHessianSum data_;

  // What the last step leaves to the next.
  std::optional<Index> last_step_;
  std::optional<L2Objective> objective_;
  double best_dual_multiple_ = 1;
  bool is_descent_too_slow_ = false;
};

// Newton's method for a smooth loss with an L2 penalty or none. The rows may be on a cluster.
// `least_cost` is the smallest positive cost of a row.
Report train_by_newton(LossSum& data, LossKind loss, double l2, double least_cost,
                       std::span<double> model, Monitor& monitor, Team& team);

}  // namespace pylinclf
