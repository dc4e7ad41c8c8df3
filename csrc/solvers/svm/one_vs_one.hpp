// C-support vector classification, one BoxQp for each pair of classes:
//
//   minimise  ||w||^2 / 2 + sum_i C_i max(0, 1 - y_i (w . phi(x_i) + b))
//
// Pairs are ordered (0, 1), (0, 2), ..., and the first class of a pair has y = +1. As in LIBSVM, a
// row of class c keeps its coefficient against class o in column o - (o > c).
#pragma once

#include "../../core/report.hpp"
#include "../../gram/tiled_gram.hpp"

namespace pylinclf {

struct SvmProblem {
  Indices labels;
  Index classes;
  Values bounds;  // C_i. Zero drops a row; infinity asks for a hard margin.
  Values scales;  // a path: the bounds times each of these, each warm-started from the last
  StopRule rule;
  Index cache_bytes = 200 * kMegabyte;
  bool shrinking = true;
};

// Arrays with one slice for each scale.
struct SvmSolution {
  std::span<double> coef;        // [scale][row][classes - 1]; the first slice is the start
  std::span<double> intercepts;  // [scale][pair]
  std::span<double> margins;     // [scale][pair]
  std::span<Report> reports;     // [scale][pair]
};

constexpr Index pair_count(Index classes) { return classes * (classes - 1) / 2; }

// The same, for a number of classes that comes from outside the library.
inline Index checked_pair_count(Index classes) {
  require(classes >= 2 && classes <= (1 << 20), "one-vs-one takes from 2 to 2^20 classes");
  return pair_count(classes);
}

// Trains on the Gram as it is given.
void train_one_vs_one(Gram& gram, const SvmProblem& problem, SvmSolution solution, Team& team);

// The same, after choosing the fastest way to get the kernel values. If the kernel is the plain
// x . z, pass X as `linear_rows`.
void train_svm(TiledGram& gram, const SvmProblem& problem, SvmSolution solution, Team& team,
               const Matrix* linear_rows = nullptr);

// decisions[row][pair] += sum of coef * K[row, support vector]. `support` lists them class by
// class, and each is evaluated once for all its pairs.
void add_pair_decisions(TiledGram& gram, Indices rows, Indices support, Indices class_sizes,
                        Values coef, std::span<double> decisions, Team& team);

// For each row and class: the pairs that it wins, and the sum of its decisions.
void tally_votes(Values decisions, Index classes, std::span<double> votes, std::span<double> sums);

}  // namespace pylinclf
