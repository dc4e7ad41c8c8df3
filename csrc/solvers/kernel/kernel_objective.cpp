#include "kernel_objective.hpp"

#include <utility>

#include "../../design/passes.hpp"
#include "../../losses/penalty.hpp"
#include "../../simd/dispatch.hpp"
#include "../hessian.hpp"
#include "../newton.hpp"

namespace pylinclf {
namespace {

// Most of a gradient lies on the few rows that have curvature. This sets the others to zero, up to
// a small share of its squared length. They wait for a later step, and the product skips them.
void drop_small_rows(Vector& coef, Index outputs) {
  constexpr double kDroppedShare = 0.01;
  Vector squares(coef.size() / outputs);
  for (size_t cell = 0; cell < coef.size(); ++cell)
    squares[cell / outputs] += coef[cell] * coef[cell];
  Vector running = squares;
  std::ranges::sort(running);
  double allowance = kDroppedShare * total_size(squares);
  const auto least_kept =
      std::ranges::find_if(running, [&](double square) { return (allowance -= square) < 0; });
  if (least_kept == running.end()) return;
  for (size_t cell = 0; cell < coef.size(); ++cell)
    coef[cell] *= squares[cell / outputs] >= *least_kept;
}

}  // namespace

KernelObjective::KernelObjective(TiledGram& gram, RepeatedProduct& product, const Loss& loss,
                                 LandmarkBasis span, bool has_intercept, bool is_quick, Team& team)
    : gram_(gram),
      product_(product),
      loss_(loss),
      span_(span),
      team_(team),
      cells_(loss.rows() * loss.outputs),
      span_shape_(span.features.shape(loss.outputs, false)),
      projected_(span.features, loss, has_intercept, team),
      is_quick_(is_quick) {}

Vector KernelObjective::make_point(Values coef, Values intercepts) {
  const Vector function = product_.exact(gram_, coef, loss_.outputs);
  Vector point(coef.begin(), coef.end());
  point.insert(point.end(), function.begin(), function.end());
  point.insert(point.end(), intercepts.begin(), intercepts.end());
  return point;
}

Vector KernelObjective::scores_of(Values function, Values intercepts) const {
  Vector scores(function.begin(), function.end());
  for (Index cell = 0; cell < cells_; ++cell) scores[cell] += intercepts[cell % loss_.outputs];
  return scores;
}

void KernelObjective::write_gradient(Values coef, Values slopes, std::span<double> out) const {
  std::ranges::fill(out, 0);
  for (Index cell = 0; cell < cells_; ++cell) {
    out[cells_ + cell] = coef[cell] + slopes[cell];
    if (projected_.shape.has_intercept) out[2 * cells_ + cell % loss_.outputs] += slopes[cell];
  }
}

double KernelObjective::evaluate(Values point, std::span<double> gradient) {
  point_ = point;
  gradient_ = gradient;
  projected_.scores = scores_of(function_of(point), intercepts_of(point));
  const double loss = loss_.evaluate(0, loss_.rows(), projected_.scores.data(),
                                     projected_.slopes.data(), projected_.curvatures.data());
  write_gradient(coef_of(point), projected_.slopes, gradient);
  return value_ = loss + simd::dot(coef_of(point), function_of(point)) / 2;
}

void KernelObjective::hessian_product(Values vector, std::span<double> out) {
  Vector bent = scores_of(function_of(vector), intercepts_of(vector));
  loss_.apply_hessians(0, loss_.rows(), projected_.curvatures.data(), bent.data());
  write_gradient(coef_of(vector), bent, out);
}

// A factor costs several products, so quick steps keep it while the curvatures stay near those that
// it was made from. With one output, a sample of the rows by curvature is enough for them.
Index KernelObjective::prepare_preconditioner(Index) {
  constexpr Index kMostProducts = 500, kRowsPerLandmark = 10;
  constexpr double kTolerableChange = 0.1;
  const Index outputs = loss_.outputs;
  Vector diagonal(cells_);
  for (Index cell = 0; cell < cells_; ++cell) {
    const Index row = cell / outputs, o = cell % outputs;
    diagonal[cell] = loss_.hessian_entry(row, &projected_.curvatures[row * outputs], o, o);
  }
  if (is_quick_ && is_factored_) {
    Vector change = diagonal;
    simd::add_scaled(-1, factored_diagonal_, change);
    if (total_size(change) <= kTolerableChange * total_size(diagonal)) return kMostProducts;
  }
  const Vector curvatures = projected_.curvatures;
  const Index sample = kRowsPerLandmark * span_shape_.features;
  if (is_quick_ && outputs == 1 && 2 * sample < cells_)
    thin_out(projected_.curvatures, sample, Random(0));
  is_factored_ = factor_hessian(projected_, 1, 0, cholesky_, team_);
  projected_.curvatures = curvatures;
  factored_diagonal_ = std::move(diagonal);
  return kMostProducts;
}

// Coefficients on the landmarks can be huge and cancel, so they stay out of the rough product.
const KernelObjective::Split& KernelObjective::split(Values coef) {
  Split& found = last_split_;
  if (std::ranges::equal(coef, found.coef)) return found;
  const Index outputs = loss_.outputs;
  found.coef.assign(coef.begin(), coef.end());
  found.others = found.coef;
  for (const Index row : span_.landmarks) std::fill_n(&found.others[row * outputs], outputs, 0);
  if (is_quick_) drop_small_rows(found.others, outputs);
  found.function = product_.rough(gram_, found.others, outputs, team_);
  const auto project = [&](Values vector, Vector& within) {
    within.assign(span_shape_.size(), 0);
    sum_rows(span_.features, span_shape_, vector, within, team_);
  };
  project(found.others, found.others_within);
  project(coef, found.whole_within);
  if (!product_.is_rough()) return found;
  Design::Stage stage;
  for (const Index& row : span_.landmarks) {
    block_scores(span_.features.load({&row, 1}, stage), span_shape_, found.others_within,
                 &found.function[row * outputs]);
  }
  return found;
}

// The inverse Hessian on the part within the landmarks' span, plus the rest as it is.
void KernelObjective::precondition(Values residual, std::span<double> out) {
  const Index outputs = loss_.outputs, weights = span_shape_.weight_count();
  const Split& parts = split(function_of(residual));
  Vector correction = parts.whole_within;
  std::ranges::copy(intercepts_of(residual), correction.begin() + weights);
  if (is_factored_) cholesky_.solve(correction);
  std::copy(correction.begin() + weights, correction.end(), out.begin() + 2 * cells_);
  simd::add_scaled(-1, parts.others_within, correction);

  Vector coef_change(span_.landmarks.size() * outputs);
  compute_scores(span_.features, span_shape_, correction, out.subspan(cells_, cells_), team_);
  compute_scores(span_.basis, span_shape_, correction, coef_change, team_);
  simd::add_scaled(1, parts.function, out.subspan(cells_));
  std::ranges::copy(parts.others, out.begin());
  for (Index k = 0; k < std::ssize(coef_change); ++k) {
    out[span_.landmarks[k / outputs] * outputs + k % outputs] += coef_change[k];
  }
}

void KernelObjective::aim(Values direction) {
  direction_scores_ = scores_of(function_of(direction), intercepts_of(direction));
  penalty_line_ = {simd::dot(coef_of(point_), function_of(point_)) / 2,
                   simd::dot(coef_of(point_), function_of(direction)),
                   simd::dot(coef_of(direction), function_of(direction))};
}

LinePoint KernelObjective::along(double length) {
  return loss_.along(projected_.scores, direction_scores_, length, team_) +
         penalty_line_.at(length);
}

// The gap is about half the gradient's squared length. That takes a product, but one that the next
// Newton step needs anyway.
double KernelObjective::duality_gap(double of_interest) {
  if (of_interest == kInfinity) return exact_gap();
  const Split& parts = split(function_of(gradient_));
  const auto square = [&](Values within) {
    return simd::dot(within.first(span_shape_.weight_count()), within);
  };
  const double outside = simd::dot(parts.others, parts.function) - square(parts.others_within);
  const double estimate = (outside + square(parts.whole_within)) / 2;

  // Once the value stops changing, Newton's method soon takes the fit for stalled.
  idle_steps_ += value_ < last_value_ * (1 - kValueNoise) ? 1 : kQuickPatience / 2;
  if (estimate < best_estimate_ / 2 || value_ < (1 - kSmallDecrease) * last_value_) {
    best_estimate_ = std::min(best_estimate_, estimate);
    idle_steps_ = 0;
  }
  last_value_ = value_;
  return estimate > of_interest && value_ > 0 && !is_stuck() ? estimate : exact_gap();
}

bool KernelObjective::repair(std::span<double> point) {
  constexpr Index kMostRepairs = 3;
  if (fresh_function_.empty() || !is_quick_) return false;
  std::ranges::copy(std::exchange(fresh_function_, {}), point.begin() + cells_);
  if (++repairs_ == kMostRepairs || is_stuck()) {
    is_quick_ = false;
    product_.become_exact();
  }
  last_split_ = {};
  best_estimate_ = kInfinity;
  return true;
}

// The primal and the dual both come from a new product with K, because the f that the steps update
// has drifted from K a by rounding.
double KernelObjective::exact_gap() {
  const Index outputs = loss_.outputs;
  const Vector factors = projected_.shape.has_intercept
                             ? balancing_factors(projected_.class_flows(), loss_.classes())
                             : Vector(loss_.classes(), 1);
  Vector slopes = projected_.slopes;
  double dual = loss_.scale_to_dual(0, loss_.rows(), factors, slopes.data());

  Vector both(2 * cells_), function(cells_);
  for (Index cell = 0; cell < cells_; ++cell) {
    both[2 * cell] = point_[cell];
    both[2 * cell + 1] = slopes[cell];
  }
  const Vector products = product_.exact(gram_, both, 2 * outputs);
  for (Index cell = 0; cell < cells_; ++cell) {
    function[cell] = products[2 * cell];
    dual -= slopes[cell] * products[2 * cell + 1] / 2;
  }
  fresh_value_ = loss_.along(scores_of(function, intercepts_of(point_)), {}, 0, team_).value +
                 simd::dot(coef_of(point_), function) / 2;
  require_in_range(
      fresh_value_ > 0 && dual < 2 * fresh_value_,
      "the kernel is not positive semi-definite on these rows (see kernels.check_mercer), or "
      "its magnitude is too large for float64 and X needs scaling");
  fresh_function_ = std::move(function);
  // Newton's method compares the gap with the running value. It must hold against either.
  return gap_between(fresh_value_, dual) * std::max(1.0, value_ / fresh_value_);
}

}  // namespace pylinclf
