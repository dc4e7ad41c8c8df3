// Which solvers a linear problem gets, from what each says about itself.
#pragma once

#include "../solvers/linear/linear_solver.hpp"

namespace pylinclf {

struct Offer {
  const LinearSolver* solver;
  double cost;  // of one subproblem
  bool is_asked_for;
};

// The solvers that take the problem at this scale of its costs, the cheapest first. Each hands over
// to the next if it proves too slow. One that the problem or an override asks for goes first.
std::vector<Offer> linear_route(const LinearProblem& problem, SharedRows& rows, double scale);

// Whether least squares is best left to LAPACK, by a caller that has it.
bool prefers_lapack(const Design& design, const LinearProblem& problem);

}  // namespace pylinclf
