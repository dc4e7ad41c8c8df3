// What a linear solver says about itself, and what it is given. plan/linear_route.cpp lists them.
#pragma once

#include "../../gram/tiled_gram.hpp"
#include "../../problem/linear_problem.hpp"
#include "l2_objective.hpp"
#include "quadratic_model.hpp"

namespace pylinclf {

// X, and the forms of it that all subproblems and steps share. The first to need one makes it.
class SharedRows {
 public:
  SharedRows(const Design& rows, Team& team) : design(rows), team_(team) {}

  Values squared_norms();
  const Columns& columns();
  Gram& gram();       // X X'
  Values products();  // its upper triangle in float64, for dense rows

  const Design& design;

 private:
  Team& team_;
  std::mutex mutex_;
  Vector squared_norms_, centred_values_, row_products_;
  std::optional<Columns> columns_;
  std::optional<Expression> products_;
  std::optional<TiledGram> gram_;
};

// The mean of c ||x||^2 over the rows, with the costs times `scale`. The greater it is, the more
// passes a solver needs that has no factor of the Hessian.
double stiffness(const LinearProblem& problem, SharedRows& rows, double scale);

class Screen;

// One subproblem. It lives for all the steps of a path.
struct LinearTask {
  const LinearProblem& problem;
  SharedRows& rows;
  RowLossSum& data;
  Team& team;
  bool has_dual_start = false;  // whether the data's slopes are the last step's dual point
  bool is_asked_for = false;    // whether the solver was named, and so should not give up early
  std::optional<L2Objective> objective = {};  // Newton's method keeps its preconditioner here
  std::shared_ptr<Screen> screen = {};        // and proximal Newton its likely columns
};

struct LinearSolver {
  const char* name;
  bool (*takes)(const LinearProblem&);
  // About what one subproblem would cost, in multiply-adds, with its costs times `scale`. Infinity
  // stands for hopelessly slow. It depends on the problem alone, and never on the machine's state.
  double (*cost)(const LinearProblem&, SharedRows&, double scale);
  // `model` is the start and the result. No report means that it has proved too slow, and that the
  // next solver should go on from there. L-BFGS has none, since it takes all subproblems together.
  std::optional<Report> (*solve)(LinearTask&, std::span<double> model, Monitor&);
};

// Each is defined beside its algorithm.
extern const LinearSolver kNewton, kAugmentedLagrangian, kProximalNewton, kLbfgs, kDualDescent,
    kLinearSmo;

}  // namespace pylinclf
