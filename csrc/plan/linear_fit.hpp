// Fits linear models. A problem is rewritten into one that is easier to solve, goes its route, and
// has each rewrite undone on the result.
#pragma once

#include "../model/linear_model.hpp"
#include "../problem/linear_problem.hpp"

namespace pylinclf {

// Is told how many bytes a fit is about to take, and may refuse it by throwing.
using MemoryGuard = std::function<void(double)>;

// Problems that share their rows, such as the folds of a search. They run side by side, and
// on wide rows they share X X', or the products with it.
std::vector<LinearModel> fit_many(const Matrix& X, std::span<const LinearProblem> problems,
                                  Team& team, const MemoryGuard& guard = {});

// Whether fit_many() would share such work among `count` problems like this one.
bool gains_together(const Matrix& X, const LinearProblem& problem, Index count, Team& team);

inline LinearModel fit(const Matrix& X, const LinearProblem& problem, Team& team) {
  return std::move(fit_many(X, {&problem, 1}, team)[0]);
}

}  // namespace pylinclf
