// Minimises the penalised quadratic models of proximal Newton, each with the form of the Hessian
// that costs least: the whole matrix, that of the working set, X's columns, or passes over X.
#pragma once

#include "linear_solver.hpp"
#include "softmax_descent.hpp"

namespace pylinclf {

// Sweeps over the columns that a dense Hessian saves a step.
inline constexpr double kSweepsPerModel = 25;
// How well a model is solved if it is the loss itself, or all but that.
inline constexpr double kExactReduction = 1e-7;

// What every stage of a solve works on.
struct Workspace {
  LossSum& data;
  Team& team;
  bool may_be_unbounded, is_quadratic;
  // If the rows are in memory: the same sum, its rows, and the solver that the problem asks for.
  const RowLossSum* local = nullptr;
  SharedRows* shared = nullptr;
  std::string_view method = {};
};

// Whether to form the whole Hessian.
bool prefers_dense_model(const Workspace& space);

class ModelSolver {
 public:
  ModelSolver(const Workspace& space, Penalty penalty);

  // Returns the new values of `set`. If the deadline cuts this short, they still lead downhill.
  // With one output, the members may be given other `penalties` than their own.
  Vector solve(Indices set, Values model, Values gradient, double most_reduction,
               std::vector<WeightPenalty> penalties = {});

 private:
  const Workspace& space_;
  const Penalty penalty_;
  const bool is_dense_;
  Random random_{0};
  std::optional<SoftmaxDescent> joint_;
  double insufficient_work_ = 0;
};

}  // namespace pylinclf
