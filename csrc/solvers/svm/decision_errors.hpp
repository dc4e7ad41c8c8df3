// How far cheaper decisions can be from those of pair_decisions(). With s and r as in
// gram/rounding.hpp and e = exp(r) - 1, a term is off by at most |coef_j| s_i s_j times
// e_j + (1 + e_j) (e_i + (1 + e_i) product_rounding).
#pragma once

#include "pairwise_model.hpp"

namespace pylinclf {

class DecisionErrors {
 public:
  DecisionErrors(PairwiseModel model, std::span<const RoundingBound> of_cols,
                 double product_rounding)
      : rounding_(product_rounding + kFloat64Error),
        gross_(model.weighted_totals(
            [&](Index j) { return of_cols[j].size * (1 + of_cols[j].excess()); })),
        excess_(
            model.weighted_totals([&](Index j) { return of_cols[j].size * of_cols[j].excess(); })) {
  }

  // The error of each pair's decision in one row, as a function of the pair.
  auto in_row(RoundingBound row) const {
    const double e = row.excess(), factor = e + (1 + e) * rounding_;
    return [=, this](Index pair) {
      return row.size * (factor * gross_[pair] + excess_[pair]) + kUnderflow;
    };
  }

  double largest(RoundingBound row) const {
    double found = 0;
    for (Index pair = 0; pair < std::ssize(gross_); ++pair)
      found = std::max(found, in_row(row)(pair));
    return found;
  }

 private:
  // Covers the rounding of the float64 decisions themselves.
  static constexpr double kFloat64Error = 1e-9;
  // A term can lose 2^-149 times its kernel value, which is at most 2^100.
  static constexpr double kUnderflow = 0x1p-20;

  double rounding_;
  Vector gross_, excess_;
};

// Decisions that cost less than those of pair_decisions(), and all that bounds their errors.
struct CheapDecisions {
  auto errors_in(Index row) const { return errors.in_row(of_rows[row]); }

  Gram& gram;
  Accuracy accuracy;
  DecisionErrors errors;
  std::vector<RoundingBound> of_rows;
};

}  // namespace pylinclf
