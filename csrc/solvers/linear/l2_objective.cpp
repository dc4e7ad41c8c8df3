#include "l2_objective.hpp"

#include <cmath>

#include "../../core/route.hpp"
#include "../../simd/dispatch.hpp"
#include "../hessian.hpp"

namespace pylinclf {
namespace {

// A Newton step by conjugate gradients takes about this many Hessian-vector products, and achieves
// less than a direct solve.
constexpr double kProductsPerStep = 12;
// Factoring this small a matrix is never worth avoiding.
constexpr double kNegligibleWork = 2e7;
// An intercept has no penalty, so its curvature can be zero. It is raised to at least this share of
// the intercept's gradient. That keeps the step finite, and vanishes at the optimum.
constexpr double kInterceptDamping = 1e-3;
// Where the loss is flat, the Hessian's eigenvalues cluster at l2, which suits conjugate gradients.
// Dividing by its whole diagonal would scatter them, so only entries that stand far out of that
// cluster are divided by: those where this share of the loss's part exceeds l2.
constexpr double kLossShareOfDiagonal = 0.01;
constexpr Index kMostProducts = 10'000;

// Subtracts each feature's mean over the outputs, and returns those. One output has no such shift.
Vector take_out_shift(ModelShape shape, std::span<double> vector) {
  Vector shift(shape.outputs > 1 ? shape.features + 1 : 0);
  for (Index feature = 0; feature < std::ssize(shift); ++feature) {
    for (Index o = 0; o < shape.outputs; ++o) shift[feature] += vector[shape.index(feature, o)];
    shift[feature] /= shape.outputs;
    for (Index o = 0; o < shape.outputs; ++o) vector[shape.index(feature, o)] -= shift[feature];
  }
  return shift;
}

// Softmax is unchanged if all intercepts shift together, so a solve can return any such shift.
void centre_intercepts(ModelShape shape, std::span<double> vector) {
  if (shape.outputs == 1) return;
  const std::span<double> intercepts = vector.subspan(shape.weight_count());
  const double mean = std::accumulate(intercepts.begin(), intercepts.end(), 0.0) / shape.outputs;
  for (double& intercept : intercepts) intercept -= mean;
}

// Blocks need the rows themselves, which a cluster does not give.
double products_per_blocks(const LossSum& data) {
  const auto* rows = dynamic_cast<const RowLossSum*>(&data);
  if (!rows || !is_chosen("newton_blocks")) return kInfinity;
  return 1 +
         BlockPreconditioner::cost(rows->design, data.shape.outputs) / data.costs().hessian_product;
}

}  // namespace

double products_per_factorisation(PassCosts costs, Index size) {
  if (size > kLargestHessian) return kInfinity;
  return (costs.hessian + cholesky_cost(size)) / costs.hessian_product;
}

bool prefers_direct_solves(PassCosts costs, Index size) {
  return products_per_factorisation(costs, size) <= kProductsPerStep ||
         costs.hessian + cholesky_cost(size) <= kNegligibleWork;
}

L2Objective::L2Objective(LossSum& data, double l2, Team& team, std::optional<RowFactor> by_rows)
    : data_(data),
      l2_(l2),
      team_(team),
      products_per_factorisation_(products_per_factorisation(data.costs(), data.shape.size())),
      is_direct_(prefers_direct_solves(data.costs(), data.shape.size())),
      by_rows_(std::move(by_rows)),
      products_per_blocks_(products_per_blocks(data)) {}

double L2Objective::evaluate(Values point, std::span<double> gradient) {
  point_ = point;
  const Values weights = weights_of(point);
  value_ = data_.evaluate(point, gradient) + Penalty{0, l2_}.value(data_.shape, weights);
  simd::add_scaled(l2_, weights, gradient);
  estimated_gap_ = simd::dot(gradient, gradient) / (2 * l2_);
  intercept_slope_ = simd::max_magnitude(&gradient[weights.size()], data_.shape.outputs);
  return value_;
}

void L2Objective::hessian_product(Values vector, std::span<double> out) {
  data_.hessian_product(vector, out);
  simd::add_scaled(l2_, weights_of(vector), out);
  const Index weights = data_.shape.weight_count();
  simd::add_scaled(product_damping_, vector.subspan(weights), out.subspan(weights));
}

// Starts with the diagonal as the preconditioner. Whenever Hessian-vector products have cost as
// much as a factorisation would, it factors the Hessian, and keeps that factor until the next time.
// So it takes at most about twice as long as the better of the two. For softmax, the block
// preconditioner is a stage in between.
Index L2Objective::prepare_preconditioner(Index last_products) {
  if (by_rows_ && by_rows_->factor(kInterceptDamping * intercept_slope_)) return 0;
  by_rows_.reset();
  product_damping_ = 0;
  products_since_factoring_ += last_products;
  if (is_direct_ || products_since_factoring_ >= products_per_factorisation_) {
    products_since_factoring_ = 0;
    is_factored_ =
        factor_hessian(data_, l2_, kInterceptDamping * intercept_slope_, cholesky_, team_);
    if (is_factored_) return 0;
  }
  products_since_blocks_ += last_products;
  const bool wants_blocks = products_since_blocks_ >= products_per_blocks_;
  if (!is_factored_ && (wants_blocks || !has_blocks_)) {
    diagonal_.resize(data_.shape.size());
    data_.hessian_diagonal(diagonal_);
    const double least = std::ranges::min(Values(diagonal_).subspan(data_.shape.weight_count()));
    product_damping_ = std::max(kInterceptDamping * intercept_slope_ - least, 0.0);
    for (Index i = 0; i < data_.shape.size(); ++i) {
      const double penalty = i < data_.shape.weight_count() ? l2_ : product_damping_;
      diagonal_[i] = data_.shape.outputs == 1
                         ? std::max(kLossShareOfDiagonal * diagonal_[i], penalty)
                         : diagonal_[i] + penalty;
      if (!(diagonal_[i] > std::numeric_limits<double>::min())) diagonal_[i] = 1;
    }
    if (wants_blocks) {
      products_since_blocks_ = 0;
      has_blocks_ = factor_blocks();
    }
  }
  // Restarting conjugate gradients loses their Krylov space, so a hard problem gets longer runs.
  if (last_products >= product_limit_) product_limit_ = std::min(2 * product_limit_, kMostProducts);
  const double next_renewal = has_blocks_ || is_factored_
                                  ? products_per_factorisation_
                                  : std::min(products_per_factorisation_, products_per_blocks_);
  return std::min<double>(product_limit_, std::ceil(next_renewal));
}

bool L2Objective::factor_blocks() {
  const auto& rows = dynamic_cast<const RowLossSum&>(data_);
  const ModelShape shape = data_.shape;
  const auto curvatures = [&](Index o) {
    Vector weights(rows.design.rows());
    for (Index row = 0; row < std::ssize(weights); ++row)
      weights[row] = rows.loss.hessian_entry(row, &rows.curvatures[row * shape.outputs], o, o);
    return weights;
  };
  const auto diagonal = [&](Index o) {
    Vector own(shape.features + 1);
    for (Index f = 0; f <= shape.features; ++f) own[f] = diagonal_[shape.index(f, o)];
    return own;
  };
  return blocks_.factor(rows.design, shape, l2_, curvatures, diagonal, team_);
}

void L2Objective::precondition(Values residual, std::span<double> out) {
  std::ranges::copy(residual, out.begin());
  if (by_rows_) return by_rows_->solve(out);
  if (is_factored_) {
    cholesky_.solve(out);
    return centre_intercepts(data_.shape, out);
  }
  // Softmax is unchanged if all classes shift together. In that direction, only the penalty curves.
  const Vector shift = take_out_shift(data_.shape, out);
  if (has_blocks_) {
    blocks_.solve([&](Index f, Index o) -> double& { return out[data_.shape.index(f, o)]; }, team_);
  } else {
    for (size_t i = 0; i < out.size(); ++i) out[i] /= diagonal_[i];
  }
  take_out_shift(data_.shape, out);
  for (Index feature = 0; l2_ > 0 && feature + 1 < std::ssize(shift); ++feature) {
    for (Index o = 0; o < data_.shape.outputs; ++o)
      out[data_.shape.index(feature, o)] += shift[feature] / l2_;
  }
}

void L2Objective::aim(Values direction) {
  data_.aim(direction);
  const Values weights = weights_of(point_), step = weights_of(direction);
  penalty_line_ = {Penalty{0, l2_}.value(data_.shape, weights), l2_ * simd::dot(weights, step),
                   l2_ * simd::dot(step, step)};
}

LinePoint L2Objective::along(double length) {
  return data_.along(length) + penalty_line_.at(length);
}

double L2Objective::duality_gap(double of_interest) {
  if (l2_ == 0) return kNaN;
  // Without an intercept the estimate is the gap itself, at the rows' own slopes.
  if (!data_.shape.has_intercept || estimated_gap_ > of_interest) {
    return of_interest < kInfinity ? estimated_gap_ : std::min(estimated_gap_, value_);
  }
  return gap_between(value_, dual_bound(data_, {0, l2_}, point_));
}

}  // namespace pylinclf
