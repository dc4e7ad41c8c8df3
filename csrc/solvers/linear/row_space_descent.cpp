#include "row_space_descent.hpp"

#include <utility>

#include "../../simd/dispatch.hpp"
#include "../newton.hpp"

namespace pylinclf {
namespace {

// A line search ends when a further step would gain this share of what the first one promised.
constexpr double kSpentGain = 1e-3;

double sum_of(Values values) { return std::reduce(values.begin(), values.end()); }

}  // namespace

void RowSpaceDescent::Combination::add(double factor, const Combination& other) {
  simd::add_scaled(factor, other.rows, rows);
  simd::add_scaled(factor, other.scores, scores);
}

RowSpaceDescent::RowSpaceDescent(const Loss& loss, bool has_intercept)
    : loss_(loss),
      has_intercept_(has_intercept),
      point_{Vector(loss.rows()), Vector(loss.rows())},
      last_solution_(point_),
      direction_(point_),
      intercept_(has_intercept ? loss.null_intercepts()[0] : 0),
      last_gradient_(loss.rows()),
      scores_(loss.rows()),
      slopes_(loss.rows()),
      curvatures_(loss.rows()) {}

double RowSpaceDescent::value() const {
  return loss_value_ + simd::dot(point_.rows, point_.scores) / 2;
}

void RowSpaceDescent::follow_path() {
  Combination back = std::exchange(last_solution_, point_);
  back.add(-1, point_);
  evaluate(point_, 0, intercept_);
  search(back);
  search(last_solution_);
  last_square_ = 0;
}

// What is left of the intercept's slope is taken out, as a Newton step on it would.
Vector RowSpaceDescent::gradient() const {
  Vector gradient = slopes_;
  simd::add_scaled(1, point_.rows, gradient);
  if (const double total = sum_of(curvatures_); has_intercept_ && total > 0)
    simd::add_scaled(-sum_of(slopes_) / total, curvatures_, gradient);
  return gradient;
}

void RowSpaceDescent::step(Values gradient, Values product) {
  const double square = simd::dot(gradient, product);
  const double overlap = square - simd::dot(last_gradient_, product);
  const double kept = last_square_ > 0 ? std::max(overlap / last_square_, 0.0) : 0;
  for (size_t i = 0; i < gradient.size(); ++i) {
    direction_.rows[i] = kept * direction_.rows[i] - gradient[i];
    direction_.scores[i] = kept * direction_.scores[i] - product[i];
  }
  std::ranges::copy(gradient, last_gradient_.begin());
  last_square_ = square;
  search(direction_);
}

void RowSpaceDescent::refresh(Values product) {
  std::ranges::copy(product, point_.scores.begin());
  evaluate(point_, 0, intercept_);
  search({Vector(product.size()), Vector(product.size())});  // the intercept alone
  last_square_ = 0;
}

double RowSpaceDescent::dual_point(Vector& slopes) const {
  slopes = slopes_;
  const Vector factors =
      has_intercept_ ? balancing_factors(loss_.class_flows(slopes), 2) : Vector(2, 1);
  return loss_.scale_to_dual(0, loss_.rows(), factors, slopes.data());
}

void RowSpaceDescent::evaluate(const Combination& direction, double length, double intercept) {
  for (size_t i = 0; i < scores_.size(); ++i)
    scores_[i] = point_.scores[i] + length * direction.scores[i] + intercept;
  loss_value_ = loss_.evaluate(0, loss_.rows(), scores_.data(), slopes_.data(), curvatures_.data());
}

// Newton's method with backtracking, on the step's length and the intercept.
void RowSpaceDescent::search(const Combination& direction) {
  const Values along = direction.scores;
  const LinePoint penalty{0, simd::dot(point_.rows, along), simd::dot(direction.rows, along)};
  const double noise = kValueNoise * value();
  Vector weighted(along.size());
  double length = 0, first_gain = 0;
  for (int steps = 0; steps < kMostScalarSteps; ++steps) {
    std::ranges::transform(curvatures_, along, weighted.begin(), std::multiplies{});
    const double total = sum_of(curvatures_), share = has_intercept_ && total > 0 ? 1 / total : 0;
    const double coupling = sum_of(weighted), pull = sum_of(slopes_);
    const double slope =
        simd::dot(slopes_, along) + penalty.at(length).slope - coupling * share * pull;
    const double curvature =
        simd::dot(weighted, along) + penalty.curvature - coupling * share * coupling;
    double move = curvature > 0 ? -slope / curvature : 0, shift = -(pull + coupling * move) * share;
    const double gain = pull * share * pull - slope * move;
    if (steps == 0) first_gain = gain;
    if (!(gain > kSpentGain * first_gain) || (steps > 0 && gain < kEpsilon * noise)) break;

    const double allowed = loss_value_ + penalty.at(length).value + noise;
    const auto falls = [&] {
      evaluate(direction, length + move, intercept_ + shift);
      return loss_value_ + penalty.at(length + move).value <= allowed;
    };
    for (int halvings = 0; !falls() && halvings < kMostScalarSteps; ++halvings) {
      move /= 2;
      shift /= 2;
    }
    length += move;
    intercept_ += shift;
  }
  point_.add(length, direction);
}

}  // namespace pylinclf
