#include "class_block.hpp"

#include "../../design/cholesky.hpp"
#include "../../design/passes.hpp"
#include "../../simd/dispatch.hpp"
#include "primal_descent.hpp"

namespace pylinclf {
namespace {

constexpr double kRowsPerWeight = 4, kLeastSample = 1000;
// A share of the exact diagonal stands in for the directions that the sample misses.
constexpr double kUnseenShare = 0.01;
constexpr double kLeastPivot = 1e-12;
// How well a proximal step is solved, and about how many factorisations a block sees.
constexpr double kStepReduction = 0.01, kFactorsPerBlock = 6;

double rows_to_sample(Index side) { return std::max(kRowsPerWeight * side, kLeastSample); }

// B = diag(curvatures), once the intercept is replaced by the score of the mean row.
class DiagonalBlock : public ClassBlock {
 public:
  DiagonalBlock(std::span<const ClassWeight> weights, bool has_intercept)
      : weights_(weights), count_(std::ssize(weights) - has_intercept), inverses_(weights.size()) {}

  double square(Values step) const override {
    double total = 0, at_mean = 0;
    for (Index k = 0; k < count_; ++k) {
      total += weights_[k].curvature * step[k] * step[k];
      at_mean += weights_[k].mean * step[k];
    }
    if (has_intercept()) total += weights_.back().curvature * std::pow(at_mean + step.back(), 2);
    return total;
  }

  void step(std::span<double> point, Values slopes, double length) override {
    const double pull = has_intercept() ? slopes.back() : 0;
    double at_mean = 0;
    for (Index k = 0; k < count_; ++k) {
      const ClassWeight& weight = weights_[k];
      const double next = weight.penalty.minimise(point[k], slopes[k] - weight.mean * pull,
                                                  weight.curvature / length);
      at_mean += weight.mean * (next - point[k]);
      point[k] = next;
    }
    if (has_intercept()) point.back() -= length * pull / weights_.back().curvature + at_mean;
  }

  void choose_face(Values point) override {
    for (size_t k = 0; k < point.size(); ++k) {
      const ClassWeight& weight = weights_[k];
      inverses_[k] = weight.is_free(point[k]) / (weight.curvature + weight.penalty.curvature());
    }
  }

  void solve(std::span<double> vector) const override {
    const double pull = has_intercept() ? vector.back() : 0;
    double at_mean = 0;
    for (Index k = 0; k < count_; ++k) {
      vector[k] = (vector[k] - weights_[k].mean * pull) * inverses_[k];
      at_mean += weights_[k].mean * vector[k];
    }
    if (has_intercept()) vector.back() = pull * inverses_.back() - at_mean;
  }

 private:
  bool has_intercept() const { return count_ < std::ssize(weights_); }

  const std::span<const ClassWeight> weights_;
  const Index count_;  // without the intercept
  Vector inverses_;
};

class SampledBlock : public ClassBlock {
 public:
  SampledBlock(std::span<const ClassWeight> weights, const SoftmaxHessian& hessian, Index output,
               Team& team)
      : weights_(weights),
        size_(std::ssize(weights)),
        has_intercept_(hessian.shape().has_intercept),
        team_(team) {
    const Index count = size_ - has_intercept_, side = count + 1;
    std::vector<Index> features(count);
    for (Index k = 0; k < count; ++k) features[k] = weights[k].column;
    Vector curvatures = hessian.curvatures(output), upper(side * side);
    thin_out(curvatures, rows_to_sample(side), Random(output));
    add_weighted_gram(hessian.design(), features, curvatures, upper, team);
    for (Index k = 0; k < size_; ++k) {
      // A feature that few rows have may be all but missing from the sample.
      double& entry = upper[k * (side + 1)];
      entry = std::max(entry + weights[k].damping, weights[k].curvature / 2) +
              kUnseenShare * weights[k].curvature;
    }
    matrix_ = make_stored_model(upper, side, size_);
  }

  double square(Values step) const override {
    double total = 0;
    for (Index k = 0; k < size_; ++k) total += step[k] * simd::dot(matrix_->row(k), step);
    return total;
  }

  void step(std::span<double> point, Values slopes, double length) override {
    std::vector<WeightPenalty> penalties(size_);
    Vector scaled(size_);
    for (Index k = 0; k < size_; ++k) {
      const auto [l1, l2, bounds] = weights_[k].penalty;
      penalties[k] = {length * l1, length * l2, bounds};
      scaled[k] = length * slopes[k];
    }
    matrix_->clear();
    PrimalDescent descent(*matrix_, penalties, point, scaled, team_);
    descent.solve(kStepReduction, kFactorsPerBlock * cholesky_cost(size_), random_);
    std::ranges::copy(descent.values(), point.begin());
  }

  void choose_face(Values point) override {
    std::vector<Index> face = index_range(0, size_);
    std::erase_if(face, [&](Index k) { return !weights_[k].is_free(point[k]); });
    if (face == face_) return;
    face_ = std::move(face);
    const Index side = std::ssize(face_);
    const std::span<double> upper = cholesky_.reset(side);
    for (Index i = 0; i < side; ++i) {
      const Values row = matrix_->row(face_[i]);
      for (Index j = i; j < side; ++j) upper[i * side + j] = row[face_[j]];
      upper[i * (side + 1)] += weights_[face_[i]].penalty.curvature();
    }
    if (!cholesky_.factor(kLeastPivot, team_)) face_.clear();
  }

  void solve(std::span<double> vector) const override {
    Vector part = gather(vector, face_);
    if (!part.empty()) cholesky_.solve(part);
    std::ranges::fill(vector, 0);
    add_rows_back(part, face_, 1, vector);
  }

 private:
  const std::span<const ClassWeight> weights_;
  const Index size_;
  const bool has_intercept_;
  Team& team_;
  std::unique_ptr<QuadraticModel> matrix_;
  Random random_{0};
  std::vector<Index> face_;
  Cholesky cholesky_;
};

}  // namespace

std::unique_ptr<ClassBlock> make_diagonal_block(std::span<const ClassWeight> weights,
                                                bool has_intercept) {
  return std::make_unique<DiagonalBlock>(weights, has_intercept);
}

std::unique_ptr<ClassBlock> make_sampled_block(std::span<const ClassWeight> weights,
                                               const SoftmaxHessian& hessian, Index output,
                                               Team& team) {
  return std::make_unique<SampledBlock>(weights, hessian, output, team);
}

double sampled_block_cost(const Design& design, double gram_cost, Index side) {
  const double rows = std::min(rows_to_sample(side) / design.rows(), 1.0);
  const double columns = side / (design.features() + 1.0);
  return rows * columns * (columns * gram_cost + kStreamingCost * design.entries()) +
         kFactorsPerBlock * cholesky_cost(side) + kScalarCost * design.rows();
}

}  // namespace pylinclf
