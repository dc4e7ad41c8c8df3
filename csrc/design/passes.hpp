// Threaded passes over X. Each treats the intercept as a last feature of ones.
#pragma once

#include <functional>

#include "design.hpp"

namespace pylinclf {

// scores[i][o] = rows[i] . w[o] + b[o]
void block_scores(RowBlock rows, ModelShape shape, Values model, double* scores);

// model += X' coef for these rows
void add_block(RowBlock rows, ModelShape shape, const double* coef, std::span<double> model);

// scores = X W + b
void compute_scores(const Design& design, ModelShape shape, Values model, std::span<double> scores,
                    Team& team);

// The same for weights in the caller's layout, [outputs][features]. Transposing a wide model would
// take longer than predicting a few sparse rows.
void predict_scores(const Design& design, Values weights, Values intercepts,
                    std::span<double> scores, Team& team);

// Lets `fill(rows, first row, coef)` choose each block's coefficients while the block is in cache,
// and sets sums = X' coef. Returns the total of what `fill` returned.
using CoefficientSource = std::function<double(RowBlock, Index, double*)>;
enum class Entries { kAsTheyAre, kSquared };
double sum_rows(const Design& design, ModelShape shape, const CoefficientSource& fill,
                std::span<double> sums, Team& team, Entries entries = Entries::kAsTheyAre);

// sums = X' coef
void sum_rows(const Design& design, ModelShape shape, Values coef, std::span<double> sums,
              Team& team);

// upper += X' diag(weights) X, in the upper triangle of a square of side features + 1.
void add_weighted_gram(const Design& design, Values weights, std::span<double> upper, Team& team);

// The squared length of each row, without the intercept.
Vector squared_row_norms(const Design& design, Team& team);

// Two checked entry points, for solvers outside the library.

// table = coef' [X, 1], where `coef` is [rows][outputs].
void weighted_sums(const Design& design, Values coef, Index outputs, std::span<double> table,
                   Team& team);

// Adds [X, 1]' diag(weights) [X, 1] to the upper triangle of a square, and zeroes the rest.
void weighted_gram(const Design& design, Values weights, std::span<double> upper, Team& team);

}  // namespace pylinclf
