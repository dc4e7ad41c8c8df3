// Which solver a linear problem gets. Every rule compares estimated costs, in multiply-adds, and
// depends on the problem alone: never on the clock, the threads or free memory.
#pragma once

#include "linear_problem.hpp"
#include "quadratic_model.hpp"

namespace pylinclf {

// Whether to pose the problem on a factor of X X'. See row_space.hpp.
bool prefers_row_space(const Design& design, const LinearProblem& problem);

// Whether to pose the problem on a copy of a sparse X. See packed_columns.hpp.
bool prefers_packed_columns(const Design& design, const LinearProblem& problem);

// Whether all subproblems should start together, by L-BFGS.
bool prefers_lbfgs(const Design& design, const LinearProblem& problem);

// About what one subproblem would cost by Newton's method, which takes over from L-BFGS.
double newton_cost(const Design& design, const LinearProblem& problem);

// For an L2 penalty: the most passes that dual coordinate descent gets before Newton's method takes
// over. Zero skips it. `squared_norms` is called only if the rows' lengths matter.
double dual_descent_passes(const RowLossSum& data, const LinearProblem& problem,
                           const std::function<Values()>& squared_norms);

// For an L1 penalty: whether proximal Newton should form the Hessian, or work on X's columns.
bool prefers_dense_model(const RowLossSum& data, Method method);

// For an L1 penalty: whether to solve for so many features on a copy of their columns.
bool prefers_screening(const Design& design, Index features);

// About what it costs to form the Hessian of a working set, and to minimise with it.
double restricted_model_cost(const RowLossSum& data, const Columns& columns, Indices set);

}  // namespace pylinclf
