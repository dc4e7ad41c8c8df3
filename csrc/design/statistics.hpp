// Summaries of all the entries of a matrix, each from one or two threaded passes.
#pragma once

#include "../core/matrix.hpp"
#include "../core/team.hpp"

namespace pylinclf {

// The variance of all entries together, with a weight for each row: what gamma="scale" divides by.
double entry_variance(const Matrix& matrix, Values weights, Team& team);

// The largest magnitude of an entry, or NaN if there is one.
double max_magnitude(Matrix matrix, Team& team);

// out[k] = row rows[k], with all its zeros.
void take_rows(const Matrix& matrix, Indices rows, std::span<double> out, Team& team);

}  // namespace pylinclf
