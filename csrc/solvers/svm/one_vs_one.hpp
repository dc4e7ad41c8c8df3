// Support vector classification, one BoxQp for each pair of classes (Cortes and Vapnik, 1995).
// With f = w . phi(x) + b,
//
//   C-SVC:   minimise  ||w||^2 / 2 + sum_i C_i max(0, 1 - y_i f(x_i))
//   nu-SVC:  minimise  ||w||^2 / 2 + sum_i C_i (max(0, rho - y_i f(x_i)) - nu rho)
//
// nu-SVC (Schoelkopf, Smola, Williamson and Bartlett, 2000) has the margin rho as a variable. In
// its dual each class is a group, whose alphas add up to nu sum(C_i) / 2. The result is divided by
// rho, which makes it the C-SVC of the bounds C_i / rho.
#pragma once

#include "../../gram/gram.hpp"
#include "../../model/svm_model.hpp"
#include "distinct_rows.hpp"

namespace pylinclf {

// A pair ends as unbounded if it has no margin, or one under 1e-6 of the data's radius. For nu-SVC
// that is 1e-4, if many steps have not found it. The report of nu-SVC is about the problem above,
// but for its KKT violation, which is divided by rho.
//
// No pair is begun after an unbounded one, nor after the deadline unless all are brief. The model's
// first step holds the start, as it does for the other machines.
void train_pairs(Gram& gram, const DistinctRows& distinct, const SvmProblem& problem,
                 SvmModel& model, Team& team);

}  // namespace pylinclf
