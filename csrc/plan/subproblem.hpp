// Trains one subproblem of a linear model, at each step of its path, along its route.
#pragma once

#include "../solvers/linear/kept_hessian.hpp"
#include "../solvers/linear/loss_group.hpp"
#include "linear_route.hpp"

namespace pylinclf {

class Subproblem {
 public:
  Subproblem(SharedRows& rows, const LinearProblem& problem, Index number, Team& team);

  // Steps must come in order. `table` is the start and the result. `slopes`, unless empty, gets the
  // dual point.
  Report train(Index step, std::span<const Offer> route, std::span<double> table,
               std::span<double> slopes, Monitor& monitor);

 private:
  Report solve(std::span<const Offer> route, std::span<double> model, Monitor& monitor);
  bool beats_zero(Values model);
  double centre_intercept(std::span<double> model);

  const LinearProblem& problem_;
  Team& team_;
  LossGroup loss_;
  KeptHessianSum data_;
  LinearTask task_;

  // What the last step leaves to the next.
  std::optional<Index> last_step_;
  double best_dual_multiple_ = 1;
  std::vector<const LinearSolver*> too_slow_;  // a greater C would make them slower still
};

}  // namespace pylinclf
