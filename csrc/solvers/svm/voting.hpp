// Applying a one-vs-one model: the pairs' decisions, and their votes.
#pragma once

#include "pairwise_model.hpp"

namespace pylinclf {

// decisions[row][pair] = the intercept, plus the sum of coef * K[row, support vector]. Each support
// vector is evaluated once for all its pairs.
void pair_decisions(TiledGram& gram, Indices rows, PairwiseModel model, std::span<double> decisions,
                    Team& team);

// Each row's class with the most votes, from decisions that are cheaper but have an error bound. It
// is -1 where the bound leaves that open. Returns false, and does nothing, if there are no such
// decisions.
bool clear_winners(TiledGram& gram, PairwiseModel model, std::span<Index> winners, Team& team);

// A model whose kernel is a formula of the dot product or of the squared distance. With up to two
// class sizes it is not one-vs-one, and `coef` has a column for each intercept.
struct LeafModel {
  Matrix points;
  simd::Formula formula;
  bool is_distance;
  Indices class_sizes;
  Values coef, intercepts;
};

// scores[row][intercept], for a few rows.
void score_by_leaf(const Matrix& rows, const LeafModel& model, std::span<double> scores,
                   Team& team);

// For each row and class: the pairs that it wins, and the sum of its decisions.
void tally_votes(Values decisions, Index classes, std::span<double> votes, std::span<double> sums);

}  // namespace pylinclf
