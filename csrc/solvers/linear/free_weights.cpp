#include "free_weights.hpp"

#include "../../simd/dispatch.hpp"
#include "../newton.hpp"

namespace pylinclf {

FreeWeights::FreeWeights(LossSum& data, Penalty penalty) : data_(data), penalty_(penalty) {
  const ModelShape shape = data.shape;
  for (Index j = 0; !penalty.is_uniform() && j < shape.weight_count(); ++j) {
    if (penalty.at(shape, j).is_free()) members_.push_back(j);
  }
  count_ = std::ssize(members_);
  for (Index j = shape.weight_count(); shape.has_intercept && j < shape.size(); ++j)
    members_.push_back(j);
}

FreeWeights::Slack FreeWeights::slack(Values model, Values gradient, double value) const {
  Vector curvatures(model.size());
  data_.hessian_diagonal(curvatures);
  double gain = 0, size = std::abs(value);
  for (const Index j : members_) {
    if (const double slope = penalty_.at(data_.shape, j).violation(model[j], gradient[j]))
      gain += slope * (slope / curvatures[j]) / 2;
  }
  // Rounding a weight alone costs its curvature times the square of its last digit.
  for (size_t j = 0; j < model.size(); ++j) size += curvatures[j] * model[j] * model[j];
  return {gain, gain <= kValueNoise * kValueNoise * size};
}

std::vector<Index> FreeWeights::movable(Values model, Values gradient) const {
  std::vector<Index> set = members_;
  std::erase_if(set, [&](Index j) {
    const WeightPenalty own = penalty_.at(data_.shape, j);
    return !own.bounds.surround(model[j]) && own.violation(model[j], gradient[j]) == 0;
  });
  return set;
}

double FreeWeights::doubt(Values model, Values gradient) const {
  double total = 0;
  for (const Index j : Indices(members_).first(count_)) {
    const double farthest = model[j] - std::copysign(model[j], gradient[j]);
    total += gradient[j] * (model[j] - penalty_.at(data_.shape, j).bounds.clamp(farthest));
  }
  return total;
}

void FreeWeights::watch(Values model, Values step, Values gradient, double loss,
                        double small_gain) {
  if (escape(model)) return;
  Vector endless(step.size());
  for (const Index j : members_) {
    const Bounds bounds = penalty_.at(data_.shape, j).bounds;
    if (std::isinf(step[j] > 0 ? bounds.upper : bounds.lower)) endless[j] = step[j];
  }
  const double gain = -simd::dot(gradient, endless) / 2;
  if (gain > small_gain || gain <= kClearGain * loss) return;
  data_.aim(endless);
  // A step that is merely too short also leads downhill, but its curvature stays.
  const LinePoint far = data_.along(kProbeLength);
  if (far.value < loss - gain / 2 && kFallsWithin * far.curvature < data_.along(0).curvature) {
    escape_ = std::move(endless);
    escape_start_ = simd::dot(model, escape_);
    escape_gain_ = gain;
  }
}

bool FreeWeights::escape(Values model) const {
  constexpr double kMostSteps = 1000;  // the exponential underflows sooner
  return !escape_.empty() && std::abs(simd::dot(model, escape_) - escape_start_) <=
                                 kMostSteps * simd::dot(escape_, escape_);
}

bool FreeWeights::leave_no_loss(Values model, double value) const {
  return escape(model) && value <= kFallsWithin * escape_gain_;
}

}  // namespace pylinclf
