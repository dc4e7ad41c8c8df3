#include "remote_loss_sum.hpp"

#include <utility>

#include "../../core/route.hpp"
#include "../../simd/dispatch.hpp"
#include "l2_objective.hpp"

namespace pylinclf {
namespace {

// A whole Hessian that costs no more than this many products comes with every gradient.
constexpr double kCheapHessian = 4;
// About how many products it takes to minimise a model that has no Hessian.
constexpr double kProductsPerDescent = 50;
// Multiples of a step length that are tried with it, and the parts that a bracket is cut into.
constexpr double kLadder[] = {0, 1 / 16.0, 0.25, 0.5, 1, 2, 4};
constexpr int kBracketParts = 8;
// Up to this ratio of curvatures, a cubic through two slopes rises (Fritsch and Carlson, 1980).
constexpr double kSteadyCurvature = 3;
// Nor does the curvature matter where the slope rises by this share of its rise since length zero.
constexpr double kSlightRise = 0.25;

Index triangle_size(Index side) { return side * (side + 1) / 2; }

// Hermite's cubic at `share` of the way, from the ends' values and their derivatives by the share.
double cubic(double from, double to, double first_slope, double last_slope, double share) {
  const double rise = to - from, rest = 1 - share;
  return from + share * (rise + rest * (rest * (first_slope - rise) + share * (rise - last_slope)));
}

// Between two points that are `width` apart, unless the curvature changes too much to tell.
std::optional<LinePoint> interpolated(LinePoint a, LinePoint b, double width, double share,
                                      double first_slope) {
  const double mean = (b.slope - a.slope) / width;
  const auto [least, most] = std::minmax({a.curvature, b.curvature, mean});
  if (!std::isfinite(most + b.value)) return std::nullopt;
  if (most > kSteadyCurvature * least) {
    if (b.slope - a.slope > kSlightRise * (a.slope - first_slope)) return std::nullopt;
    a.curvature = b.curvature = mean;
  }
  return LinePoint{cubic(a.value, b.value, width * a.slope, width * b.slope, share),
                   cubic(a.slope, b.slope, width * a.curvature, width * b.curvature, share), mean};
}

}  // namespace

RemoteLossSum::RemoteLossSum(ModelShape model_shape, const LossTraits& loss, PassCosts costs,
                             SumOverPartitions total, Observer observe)
    : LossSum(model_shape),
      is_quadratic_(loss.is_least_squares),
      costs_(costs),
      total_(std::move(total)),
      observe_(std::move(observe)) {}

Vector RemoteLossSum::ask(Question question, Index size) const {
  question["model"] = model_;
  if (!sharpnesses_.empty()) question.insert({{"rounds", rounds_}, {"sharpness", sharpnesses_}});
  Vector answer = total_(question, size);
  require_size(answer, size, "the sum over the partitions");
  return answer;
}

void RemoteLossSum::smooth(double sharpness) {
  rounds_.insert(rounds_.end(), model_.begin(), model_.end());
  sharpnesses_.push_back(sharpness);
  model_.clear();
}

double RemoteLossSum::evaluate(Values model, std::span<double> gradient) {
  if (!std::ranges::equal(model, model_)) {
    model_.assign(model.begin(), model.end());
    measure();
    observe_(model_, unsmoothed_value_);
  }
  std::ranges::copy(gradient_, gradient.begin());
  return value_;
}

void RemoteLossSum::measure() {
  if (!is_quadratic_) hessian_.clear(), diagonal_.clear();
  const bool is_cheap = hessian_cost(shape.size()) <= kCheapHessian * costs_.hessian_product;
  if (is_cheap) set_ = index_range(0, shape.size());
  const bool gets_hessian = hessian_.empty() && (is_cheap || (wants_hessian_ && is_set_steady_));
  const bool gets_diagonal = diagonal_.empty() && wants_diagonal_ && !is_cheap;
  wanted_hessian_ = std::exchange(wants_hessian_, false);
  wants_diagonal_ = false;

  Question question{{"gradient", {}}};
  if (gets_hessian) question["hessian"] = Vector(set_.begin(), set_.end());
  if (gets_diagonal) question["diagonal"] = {};
  const Index flows = class_count(shape.outputs) * class_count(shape.outputs);
  const Index triangle = gets_hessian * triangle_size(std::ssize(set_));
  const Vector answer = ask(question, 2 + flows + triangle + (1 + gets_diagonal) * shape.size());
  auto next = answer.begin();
  const auto take = [&](Index count) { return next += count, Vector(next - count, next); };
  value_ = *next++;
  unsmoothed_value_ = *next++;
  flows_ = take(flows);
  gradient_ = take(shape.size());
  if (gets_hessian) hessian_ = take(triangle);
  if (gets_diagonal) diagonal_ = take(shape.size());
  line_.clear();
}

// All but the reading of X grows as the square of the side.
double RemoteLossSum::hessian_cost(Index side) const {
  if (side > kLargestHessian || !is_chosen("remote_hessian")) return kInfinity;
  return std::lerp(costs_.hessian_product, costs_.hessian, std::pow(1.0 * side / shape.size(), 2));
}

void RemoteLossSum::add_hessian_on(Indices set, std::span<double> upper) {
  const bool is_covered = std::ranges::includes(set_, set);
  is_set_steady_ = wanted_hessian_ && is_covered;
  wants_hessian_ = true;
  if (hessian_.empty() || !is_covered) {
    // For a little more, the whole Hessian serves any later set.
    const bool takes_whole = hessian_cost(shape.size()) < 2 * hessian_cost(std::ssize(set));
    set_ = takes_whole ? index_range(0, shape.size()) : std::vector(set.begin(), set.end());
    hessian_ = ask({{"hessian", Vector(set_.begin(), set_.end())}}, triangle_size(set_.size()));
  }
  std::vector<Index> places;
  for (const Index j : set) places.push_back(std::ranges::lower_bound(set_, j) - set_.begin());
  const Index side = std::ssize(set);
  for (Index i = 0; i < side; ++i) {
    const double* row = &hessian_[places[i] * std::ssize(set_) - triangle_size(places[i])];
    for (Index j = i; j < side; ++j) upper[i * side + j] += row[places[j]];
  }
}

void RemoteLossSum::add_hessian(std::span<double> upper) {
  add_hessian_on(index_range(0, shape.size()), upper);
}

Vector RemoteLossSum::hessian_on(Indices set) {
  if (hessian_cost(std::ssize(set)) > kProductsPerDescent * costs_.hessian_product) return {};
  Vector upper(set.size() * set.size());
  if (!set.empty()) add_hessian_on(set, upper);
  return upper;
}

Vector RemoteLossSum::times_known_hessian(Values vector) const {
  Vector product(vector.size());
  Values rest = hessian_;
  for (size_t i = 0; i < vector.size(); ++i) {
    const Values row = rest.first(vector.size() - i);
    product[i] += simd::dot(row, vector.subspan(i));
    simd::add_scaled(vector[i], row.subspan(1), std::span(product).subspan(i + 1));
    rest = rest.subspan(row.size());
  }
  if (!shape.has_intercept) std::fill(product.begin() + shape.weight_count(), product.end(), 0);
  return product;
}

void RemoteLossSum::hessian_product(Values vector, std::span<double> out) {
  const Vector product =
      has_whole_hessian() ? times_known_hessian(vector)
                          : ask({{"product", Vector(vector.begin(), vector.end())}}, shape.size());
  std::ranges::copy(product, out.begin());
}

void RemoteLossSum::hessian_diagonal(std::span<double> out) {
  if (has_whole_hessian()) {
    for (Index i = 0; i < shape.size(); ++i)
      out[i] = hessian_[i * shape.size() - triangle_size(i - 1)];
    return;
  }
  wants_diagonal_ = true;
  if (diagonal_.empty()) diagonal_ = ask({{"diagonal", {}}}, shape.size());
  std::ranges::copy(diagonal_, out.begin());
}

void RemoteLossSum::aim(Values direction) {
  direction_.assign(direction.begin(), direction.end());
  line_.clear();
}

LinePoint RemoteLossSum::along(double length) {
  if (is_quadratic_ && has_whole_hessian()) {
    const double curvature = simd::dot(direction_, times_known_hessian(direction_));
    return LinePoint{value_, simd::dot(gradient_, direction_), curvature}.at(length);
  }
  const auto after = line_.lower_bound(length);
  if (after != line_.end() && after->first == length) return after->second;
  if (after != line_.end() && after != line_.begin()) {
    const auto [from, before] = *std::prev(after);
    const double width = after->first - from;
    const double share = (length - from) / width, first_slope = line_.begin()->second.slope;
    if (const auto point = interpolated(before, after->second, width, share, first_slope))
      return *point;
  }
  measure_line(length);
  return line_.at(length);
}

// At this length, and at others that the search may ask for next.
void RemoteLossSum::measure_line(double length) {
  const auto after = line_.lower_bound(length);
  const double low = after == line_.begin() ? -kInfinity : std::prev(after)->first;
  const double high = after == line_.end() ? kInfinity : after->first;
  Vector lengths;
  if (low > 0 && high < kInfinity) {
    lengths.push_back(length);
    for (int k = 1; k < kBracketParts; ++k)
      lengths.push_back(std::lerp(low, high, 1.0 * k / kBracketParts));
  } else {
    for (const double multiple : kLadder) lengths.push_back(multiple * length);
    std::erase_if(lengths, [&](double each) { return each <= low || each >= high; });
  }
  const Vector sums = ask({{"direction", direction_}, {"lengths", lengths}}, 3 * lengths.size());
  for (size_t k = 0; k < lengths.size(); ++k)
    line_[lengths[k]] = {sums[3 * k], sums[3 * k + 1], sums[3 * k + 2]};
}

double RemoteLossSum::dual_sums(Values factors, std::span<double> correlation) {
  const char* name = correlation.empty() ? "dual_value" : "dual_sums";
  const Vector answer =
      ask({{name, Vector(factors.begin(), factors.end())}}, 1 + correlation.size());
  std::copy(answer.begin() + 1, answer.end(), correlation.begin());
  return answer[0];
}

}  // namespace pylinclf
