// Trains one subproblem of penalised least squares on X'X, which is formed once for its whole path.
// A step then takes a time that does not depend on the number of rows.
#pragma once

#include "../solvers/linear/loss_group.hpp"
#include "../solvers/linear/quadratic_sum.hpp"

namespace pylinclf {

class QuadraticSubproblem {
 public:
  static bool is_preferred(const Design& design, const LinearProblem& problem);

  QuadraticSubproblem(const Design& design, const LinearProblem& problem, Index number, Team& team);

  // `model` is the start and the result.
  Report train(Index step, std::span<double> model, Monitor& monitor);

 private:
  bool beats_zero(Values model);

  const LinearProblem& problem_;
  Team& team_;
  LossGroup loss_;  // at the first step
  RowLossSum rows_;
  QuadraticSum sum_;
};

}  // namespace pylinclf
