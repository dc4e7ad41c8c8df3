#include "product_descent.hpp"

#include <utility>

#include "../../simd/dispatch.hpp"

namespace pylinclf {
namespace {

constexpr double kReduction = 0.1, kResidual = 0.1;
constexpr int kMostRounds = 12, kMostProductsPerRound = 40;
constexpr double kLeastShareOfPromise = 0.01, kShortening = 4;
// The Hessian may be singular, so a share of its diagonal is added. That follows the steps' fate.
constexpr double kFirstDamping = 1e-3, kFlatCurvature = 1e-14;

class ProductDescent {
 public:
  ProductDescent(LossSum& data, std::span<const WeightPenalty> penalties, Indices set,
                 Values gradient, Vector& values)
      : data_(data),
        penalties_(penalties),
        set_(set),
        size_(std::ssize(set)),
        values_(values),
        slopes_(gather(gradient, set)),
        pieces_(size_),
        pulls_(size_),
        step_(size_),
        is_free_(size_) {
    Vector diagonal(data.shape.size());
    data.hessian_diagonal(diagonal);
    diagonal_ = gather(Values(diagonal), set);
    const double largest = simd::max_magnitude(diagonal_);
    for (double& each : diagonal_)
      each = each > 0 ? each : largest > 0 ? kFlatCurvature * largest : 1;
  }

  void solve(double reduction) {
    const double enough = reduction * reduction * violation();
    for (int round = 0; round < kMostRounds && violation() > enough; ++round) {
      choose_pieces();
      solve_for_free();
      if (!move()) return;
    }
  }

 private:
  double curvature(Index k) const { return diagonal_[k] + penalties_[k].l2; }

  double violation() const {
    double total = 0;
    for (Index k = 0; k < size_; ++k)
      total += std::pow(penalties_[k].violation(values_[k], slopes_[k]), 2) / curvature(k);
    return total;
  }

  Vector times_hessian(Values vector) {
    Vector whole(data_.shape.size()), product(whole.size());
    for (Index k = 0; k < size_; ++k) whole[set_[k]] = vector[k];
    data_.hessian_product(whole, product);
    return gather(Values(product), set_);
  }

  // A weight at a kink takes the piece that it is pulled towards.
  void choose_pieces() {
    for (Index k = 0; k < size_; ++k) {
      const WeightPenalty own = penalties_[k];
      const double value = values_[k], alone = own.minimise(value, slopes_[k], diagonal_[k]);
      const bool is_inside = own.piece(value).surround(value);
      const double inside = is_inside ? value : std::nextafter(value, alone);
      pieces_[k] = own.piece(inside);
      pulls_[k] = -slopes_[k] - own.slope(inside);
      is_free_[k] = pieces_[k].surround(alone);
      step_[k] = is_free_[k] ? 0 : pieces_[k].clamp(alone) - value;
    }
  }

  void solve_for_free() {
    Vector residual(size_), search(size_);
    for (Index k = 0; k < size_; ++k) residual[k] = is_free_[k] ? pulls_[k] : 0;
    double square = 0, target = 0;
    for (int products = 0; products < kMostProductsPerRound; ++products) {
      const double previous = std::exchange(square, 0);
      for (Index k = 0; k < size_; ++k) square += residual[k] * residual[k] / curvature(k);
      if (products == 0) target = kResidual * kResidual * square;
      if (square <= target) return;
      for (Index k = 0; k < size_; ++k)
        search[k] = residual[k] / curvature(k) + (products ? square / previous * search[k] : 0);
      Vector product = times_hessian(search);
      for (Index k = 0; k < size_; ++k) {
        const double added = penalties_[k].l2 + damping_ * diagonal_[k];
        product[k] = is_free_[k] ? product[k] + added * search[k] : 0;
      }
      const double length = square / simd::dot(search, product);
      if (!(length > 0 && length < kInfinity)) return;
      simd::add_scaled(length, search, step_);
      simd::add_scaled(-length, product, residual);
    }
  }

  // Shortens the step until its projection on the pieces lowers the model.
  bool move() {
    Vector moved(size_), change(size_);
    for (double length = 1; length > kEpsilon; length /= kShortening) {
      double penalty_bend = 0;
      for (Index k = 0; k < size_; ++k) {
        moved[k] = pieces_[k].clamp(values_[k] + length * step_[k]);
        change[k] = moved[k] - values_[k];
        penalty_bend += penalties_[k].l2 * change[k] * change[k];
      }
      const double promised = simd::dot(pulls_, change);
      if (!(promised > 0)) continue;
      const Vector bend = times_hessian(change);
      if ((simd::dot(change, bend) + penalty_bend) / 2 > (1 - kLeastShareOfPromise) * promised)
        continue;
      values_ = moved;
      simd::add_scaled(1, bend, slopes_);
      damping_ = length == 1 ? damping_ / kShortening : std::min(damping_ / length, 1.0);
      return true;
    }
    return false;
  }

  LossSum& data_;
  const std::span<const WeightPenalty> penalties_;
  const Indices set_;
  const Index size_;
  Vector& values_;
  Vector slopes_, diagonal_;  // of the loss's model
  double damping_ = kFirstDamping;

  // Of one round. A pull is minus the slope of the model and the penalty together.
  std::vector<Bounds> pieces_;
  Vector pulls_, step_;
  std::vector<bool> is_free_;
};

}  // namespace

void descend_by_products(LossSum& data, std::span<const WeightPenalty> penalties, Indices set,
                         Values gradient, double most_reduction, Vector& values) {
  ProductDescent(data, penalties, set, gradient, values)
      .solve(std::min(kReduction, most_reduction));
}

}  // namespace pylinclf
