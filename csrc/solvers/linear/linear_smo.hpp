// The linear SVM, or the linear tube, by SMO (Platt, 1998) on X X':
//
//   minimise  ||w||^2 / 2 + sum_i c_i loss(y_i, w . x_i + b)
//
// A step costs the same however long the rows are, so it suits few long rows. SMO stops by its KKT
// violation, so each round asks for a smaller one, until the duality gap is small enough.
#pragma once

#include "linear_solver.hpp"

namespace pylinclf {

// The steps that SMO gets on so many rows with weight, before another solver takes over.
Index smo_trial_steps(const Design& design, Index rows);

}  // namespace pylinclf
