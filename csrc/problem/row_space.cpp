#include "row_space.hpp"

#include <utility>

#include "../design/passes.hpp"
#include "../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// Centred or repeated rows make X X' singular. This share of its diagonal is added, and the caller
// certifies the result on X itself.
constexpr double kDiagonalLift = 1e-13;

}  // namespace

double RowSpace::cost(const Design& design) {
  return design.product_cost(1) + design.entries() * (design.rows() / 2.0) +
         cholesky_cost(design.rows());
}

RowSpace::RowSpace(const Design& design, Team& team)
    : design_(design), team_(team), side_(design.rows()) {
  const std::span<double> upper = cholesky_.reset(side_);
  row_products(design, upper, team);
  Vector diagonal(side_);
  for (Index i = 0; i < side_; ++i) diagonal[i] = upper[i * (side_ + 1)] *= 1 + kDiagonalLift;
  if (!cholesky_.factor(kDiagonalLift, team)) return;
  rows_.resize(side_ * side_);
  for (Index i = 0; i < side_; ++i) {
    if (diagonal[i] == 0) continue;  // the factor has a 1 for a row of zeros
    const double* row = std::as_const(cholesky_).row(i);
    for (Index j = i; j < side_; ++j) rows_[j * side_ + i] = row[j];
  }
}

Vector RowSpace::reduce(Values table) const {
  const Index size = design_.features() + 1, outputs = std::ssize(table) / size;
  Vector reduced(outputs * (side_ + 1));
  if (simd::max_magnitude(table) == 0) return reduced;
  team_.run(outputs, outputs * design_.product_cost(1), [&](Index o) {
    const std::span<double> own = std::span(reduced).subspan(o * (side_ + 1), side_ + 1);
    compute_scores(design_, design_.shape(1, false), table.subspan(o * size, size), own, team_);
    cholesky_.solve_transposed_factor(own);
    own.back() = table[(o + 1) * size - 1];
  });
  return reduced;
}

void RowSpace::expand(Values reduced, std::span<double> table) const {
  const Index size = design_.features() + 1, outputs = std::ssize(table) / size;
  Vector mixes(side_ * outputs);
  team_.run(outputs, kStreamingCost * outputs * side_ * side_, [&](Index o) {
    Vector own(&reduced[o * (side_ + 1)], &reduced[o * (side_ + 1) + side_]);
    cholesky_.solve_factor(own);
    for (Index i = 0; i < side_; ++i) mixes[i * outputs + o] = own[i];
  });
  weighted_sums(design_, mixes, outputs, table, team_);
  for (Index o = 0; o < outputs; ++o) table[(o + 1) * size - 1] = reduced[o * (side_ + 1) + side_];
}

}  // namespace pylinclf
