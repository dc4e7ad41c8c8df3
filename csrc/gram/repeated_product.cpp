#include "repeated_product.hpp"

#include "../core/route.hpp"
#include "../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// With fewer rows, float32 saves less time than its extra steps take.
constexpr Index kRowsWorthRoughness = 2000;
// The float64 triangle of this many rows takes 1 GB.
constexpr Index kMostCheapRows = 16'000;

// The errors of float32 values have random signs, and are well under their bounds.
double typical_single_error(const TiledGram& gram) {
  double squares = 0;
  for (const auto [size, rounding] : gram.rounding_bounds(index_range(0, gram.size()))) {
    squares += std::pow(size * size * rounding, 2);
  }
  return std::sqrt(squares) / 2;
}

}  // namespace

void RepeatedProduct::prepare(TiledGram& gram, Team& team) {
  precision_ = Precision::kDouble;
  if (!(tolerable_error_ > 0) || !is_chosen("rounded_products", gram.size() >= kRowsWorthRoughness))
    return;
  clusters_ = Clusters::find(gram.expression(), tolerable_error_ / gram.size(), team);
  gram.try_single_precision();
  if (gram.fastest_precision() == Precision::kSingle &&
      typical_single_error(gram) <= tolerable_error_) {
    precision_ = Precision::kSingle;
  }
}

Vector RepeatedProduct::rough(TiledGram& gram, Values coef, Index outputs, Team& team) {
  if (!precision_) prepare(gram, team);
  if (precision_ == Precision::kSingle && gram.fastest_precision() != Precision::kSingle)
    gram.try_single_precision();
  // A power of two brings the coefficients into the range of float32, and rounds nothing.
  int exponent = 0;
  std::frexp(simd::max_magnitude(coef), &exponent);
  Vector scaled(coef.begin(), coef.end()), sums(coef.size());
  for (double& value : scaled) value = std::ldexp(value, -exponent);
  if (clusters_) {
    ClusteredGram(gram, clusters_, team)
        .symmetric_product(index_range(0, gram.size()), scaled, outputs,
                           {*precision_, tolerable_error_ / gram.size()}, sums);
  } else {
    sums = by_triangle(gram, scaled, outputs, *precision_);
  }
  for (double& value : sums) value = std::ldexp(value, exponent);
  return sums;
}

Vector RepeatedProduct::exact(TiledGram& gram, Values coef, Index outputs) {
  return by_triangle(gram, coef, outputs, Precision::kDouble);
}

void RepeatedProduct::become_exact() {
  if (precision_ == Precision::kSingle) kept_.clear();
  precision_ = Precision::kDouble;
  clusters_.reset();
}

// The order of the sums must not depend on the memory, so only the shape decides whether tiles are
// worth keeping. Cheap ones are read back only a little faster than they are computed.
Vector RepeatedProduct::by_triangle(TiledGram& gram, Values coef, Index outputs,
                                    Precision precision) {
  const bool keeps = precision == precision_ && !gram.has_cheap_rows() && is_chosen("kept_tiles") &&
                     (gram.cost() >= kCostWorthCaching || gram.size() <= kMostCheapRows);
  std::vector<Index> points = index_range(0, gram.size());
  const auto first_used = std::stable_partition(points.begin(), points.end(), [&](Index row) {
    return std::ranges::count(coef.subspan(row * outputs, outputs), 0) == outputs;
  });
  Vector sums(coef.size());
  if (keeps && 8 * (points.end() - first_used) > gram.size()) {
    gram.triangle_product(index_range(0, gram.size()), 0, coef, outputs, precision, sums, &kept_);
    return sums;
  }
  // Rows whose coefficients are zero need not meet each other.
  Vector in_order(coef.size());
  gram.triangle_product(points, first_used - points.begin(), gather_rows(coef, points, outputs),
                        outputs, precision, in_order);
  add_rows_back(in_order, points, outputs, sums);
  return sums;
}

}  // namespace pylinclf
