// Trains problems on the same wide sparse rows in step, such as the folds of a search. Each is a
// column of the products with X X', so that several cost little more than one.
#pragma once

#include "../design/design.hpp"
#include "../model/linear_model.hpp"
#include "../problem/linear_problem.hpp"

namespace pylinclf {

// Whether so many problems like this one are best trained that way.
bool prefers_paths_in_step(const Design& design, const LinearProblem& problem, Index count);

// The models' tables must be zero. Each model gets the reports of the steps that are finished,
// which are not all if the method proves too slow. The next step's table is then a start.
void train_paths_in_step(const Design& design, std::span<const LinearProblem> problems,
                         std::span<LinearModel> models, Team& team);

}  // namespace pylinclf
