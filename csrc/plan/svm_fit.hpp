// Fits support vector machines. SMO solves them, but with the linear kernel a linear solver may do
// most of the work.
#pragma once

#include "../gram/gram.hpp"
#include "../model/svm_model.hpp"
#include "../problem/svm_problem.hpp"

namespace pylinclf {

// Problems that share their Gram, such as the folds of a search. They run in turn. A problem with
// no margin, or no hard tube, ends as unbounded.
std::vector<SvmModel> fit_many(Gram& gram, std::span<const SvmProblem> problems, Team& team);

inline SvmModel fit(Gram& gram, const SvmProblem& problem, Team& team) {
  return std::move(fit_many(gram, {&problem, 1}, team)[0]);
}

// Whether to compute the whole kernel matrix first: for one fit, or for several if it takes at most
// `bytes`. fit_many() asks, and so may a caller that has more uses for the matrix. Stored values
// round differently, so neither answer depends on the machine's state.
bool prefers_stored_matrix(const Gram& gram, Index classes);
bool prefers_shared_matrix(const Gram& gram, double bytes);

}  // namespace pylinclf
