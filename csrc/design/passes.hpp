// Threaded passes over X. Each treats the intercept as a last feature of ones.
#pragma once

#include <functional>

#include "../core/random.hpp"
#include "design.hpp"

namespace pylinclf {

// scores[i][o] = rows[i] . w[o] + b[o]
void block_scores(RowBlock rows, ModelShape shape, Values model, double* scores);

// model += X' coef for these rows
void add_block(RowBlock rows, ModelShape shape, const double* coef, std::span<double> model);

// scores = X W + b
void compute_scores(const Design& design, ModelShape shape, Values model, std::span<double> scores,
                    Team& team);

// Lets `transform(first row, count, scores)` replace each block's X W + b, which is [row][output],
// by any coefficients, and sets sums = X' coef. Returns the total of what it returned. With an
// empty model the scores are not computed.
using ScoreTransform = std::function<double(Index, Index, double*)>;
enum class Entries { kAsTheyAre, kSquared };  // of X, in the sums
double sum_transformed(const Design& design, ModelShape shape, Values model,
                       const ScoreTransform& transform, std::span<double> sums, Team& team,
                       Entries entries = Entries::kAsTheyAre);

// sums = X' coef
void sum_rows(const Design& design, ModelShape shape, Values coef, std::span<double> sums,
              Team& team);

// upper += X' diag(weights) X, in the upper triangle of a square of side features + 1.
void add_weighted_gram(const Design& design, Values weights, std::span<double> upper, Team& team);

// The same for some of X's columns, which must rise. The side is their number + 1.
void add_weighted_gram(const Design& design, Indices chosen, Values weights,
                       std::span<double> upper, Team& team);

// The upper triangle of X X', for dense rows. The square must be zero at the start.
void row_products(const Design& design, std::span<double> upper, Team& team);

// Writes some columns of dense rows, centred, one row after another.
void copy_columns(const Design& design, Indices features, double* out, Team& team);

// Draws about `count` rows, each with a chance in proportion to its weight. Their weights rise to
// make up for the others, which become zero.
void thin_out(Vector& weights, double count, Random random);

// The squared length of each row, without the intercept.
Vector squared_row_norms(const Design& design, Team& team);

// Checked entry points, for solvers outside the library.

// table = coef' [X, 1], where `coef` is [rows][outputs].
void weighted_sums(const Design& design, Values coef, Index outputs, std::span<double> table,
                   Team& team);

// table[k] = the sum of weights[i] [x_i, 1] over group k: rows[starts[k]] to rows[starts[k + 1] -
// 1].
void group_sums(const Design& design, Values weights, Indices starts, Indices rows,
                std::span<double> table, Team& team);

// Adds [X, 1]' diag(weights) [X, 1] to the upper triangle of a square, and zeroes the rest.
void weighted_gram(const Design& design, Values weights, std::span<double> upper, Team& team);

}  // namespace pylinclf
