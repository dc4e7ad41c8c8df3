// A nu machine, as a root search over plain ones.
//
// It equals a plain machine at some value of one parameter: the scale of the bounds for nu-SVC and
// one class, and epsilon for nu-SVR (Chang and Lin, 2001 and 2002). As that grows,
// sum |beta_i| / sum C_i falls, and nu says where it must be.
#pragma once

#include <array>

#include "../core/report.hpp"

namespace pylinclf {

struct LinearFit {
  Vector coef;   // the duals, beta
  Vector table;  // [w, b]
  Report report;
};

// The fit whose sum |beta_i| is `total`, with its parameter right to a relative `tol`.
// fit_at(factor, start) has that parameter at `factor` times a usual value. A fit that has not
// converged ends the search.
LinearFit search_for_nu(const std::function<LinearFit(double, Values)>& fit_at, double total,
                        double tol);

}  // namespace pylinclf
