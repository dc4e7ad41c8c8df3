#include "softmax_hessian.hpp"

#include "../../design/passes.hpp"
#include "../../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// Smaller chances would lead to subnormal numbers, which are slow.
constexpr double kLeastChance = 1e-20;
// Every vector's width is a multiple of this.
constexpr Index kLeastLanes = 4;

// The features that a pass must read.
std::vector<Index> features_for(const RowLossSum& data, Indices set) {
  if (!PickedColumns::takes(data.design)) return index_range(0, data.shape.features);
  std::vector<char> is_used(data.shape.features + 1);
  for (const Index j : set) is_used[data.shape.feature_and_output(j).first] = true;
  is_used[0] = true;  // a design must have a column
  std::vector<Index> features = index_range(0, data.shape.features);
  std::erase_if(features, [&](Index feature) { return !is_used[feature]; });
  return features;
}

}  // namespace

SoftmaxHessian::SoftmaxHessian(const RowLossSum& data, Indices set, Values reaches, Team& team)
    : data_(data),
      team_(team),
      features_(features_for(data, set)),
      picked_(std::ssize(features_) < data.shape.features
                  ? std::make_unique<PickedColumns>(data.design, features_, data.loss.targets.costs,
                                                    team)
                  : nullptr),
      shape_(design().shape(data.shape.outputs, data.shape.has_intercept)),
      pass_(design().in_single_precision(team), shape_.outputs, team),
      vector_(shape_.features, shape_.outputs),
      product_(shape_.features, shape_.outputs),
      sums_(shape_.size()),
      diagonal_(shape_.size()),
      chances_(data.design.rows() * vector_.width),
      likeliest_(data.design.rows()),
      largest_cost_(simd::max_magnitude(data.loss.targets.costs)) {
  for (const Index j : set) {
    const auto [feature, output] = data.shape.feature_and_output(j);
    const Index column = std::ranges::lower_bound(features_, feature) - features_.begin();
    cells_.push_back(column * vector_.width + output);
    reaches_.push_back(reaches[feature]);
  }
  sum_curvatures();
  keep_chances();
}

void SoftmaxHessian::sum_curvatures() {
  const Index outputs = shape_.outputs;
  const Values costs = data_.loss.targets.costs;
  const auto fill = [&](Index first, Index count, double* out) {
    for (Index row = first; row < first + count; ++row, out += outputs) {
      const double *h = &data_.curvatures[row * outputs],
                   share = costs[row] > 0 ? 1 / costs[row] : 0;
      for (Index o = 0; o < outputs; ++o) out[o] = h[o] * std::abs(1 - h[o] * share);
    }
    return 0.0;
  };
  if (shape_.has_intercept) sum_transformed(design(), shape_, {}, fill, sums_, team_);
  sum_transformed(design(), shape_, {}, fill, diagonal_, team_, Entries::kSquared);
}

void SoftmaxHessian::keep_chances() {
  const Index outputs = shape_.outputs;
  const Values costs = data_.loss.targets.costs;
  const double work = kStreamingCost * data_.curvatures.size();
  team_.run_ranges(std::ssize(costs), kLightTaskRows, work, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      if (costs[row] == 0) continue;
      const double* h = &data_.curvatures[row * outputs];
      likeliest_[row] = std::max_element(h, h + outputs) - h;
      for (Index o = 0; o < outputs; ++o) {
        const double chance = h[o] / costs[row];
        chances_[row * vector_.width + o] = chance < kLeastChance ? 0 : chance;
      }
    }
  });
}

Vector SoftmaxHessian::curvatures(Index output) const {
  Vector own(design().rows());
  for (Index row = 0; row < std::ssize(own); ++row) {
    const double* h = &data_.curvatures[row * shape_.outputs];
    own[row] = std::abs(data_.loss.hessian_entry(row, h, output, output));
  }
  return own;
}

Vector SoftmaxHessian::times(Values vector) {
  Vector result(vector.size());
  double unit = 0;  // which keeps the scores in float32's range
  for (size_t k = 0; k < vector.size(); ++k)
    unit = std::max(unit, std::abs(vector[k]) * reaches_[k]);
  if (unit == 0) return result;
  for (size_t k = 0; k < vector.size(); ++k)
    vector_.data()[cells_[k]] = reaches_[k] > 0 ? vector[k] / unit : 0;
  pass_.run({.model = &vector_, .sums = &product_},
            [&](const auto& block) { apply_to_scores(block.first, block.scores); });
  for (size_t k = 0; k < vector.size(); ++k)
    result[k] = product_.data()[cells_[k]] * unit * largest_cost_;
  return result;
}

// A row's Hessian is cost (diag(p) - p p'), which does not see a shift of all scores. They are
// measured from the likeliest class's, so that a confident row's tiny curvature keeps its digits.
void SoftmaxHessian::apply_to_scores(Index first, simd::Tile<float> scores) const {
  const Index width = scores.width;
  for (Index row = first; row < first + scores.rows; ++row) {
    float* __restrict own = scores.values + (row - first) * width;
    const float* __restrict chances = &chances_[row * width];
    const float origin = own[likeliest_[row]], cost = data_.loss.targets.costs[row] / largest_cost_;
    float parts[kLeastLanes] = {};
    for (Index o = 0; o < width; o += kLeastLanes) {
#pragma GCC unroll 1  // which leaves this loop to the vectoriser
      for (Index k = 0; k < kLeastLanes; ++k) parts[k] += chances[o + k] * (own[o + k] - origin);
    }
    const float mean = std::accumulate(parts, parts + kLeastLanes, 0.0f);
    for (Index o = 0; o < width; ++o) own[o] = cost * chances[o] * (own[o] - origin - mean);
  }
}

}  // namespace pylinclf
