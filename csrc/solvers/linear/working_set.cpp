#include "working_set.hpp"

namespace pylinclf {
namespace {

// The working set may grow by as many weights as are nonzero, and at least by this many.
constexpr Index kLeastNewcomers = 200, kNewcomersPerOutput = 25;

// Softmax does not see a shift that all of a feature's weights share. Where most of them are in the
// set, that shift may lower the penalty, so this adds them all.
void complete_rows(ModelShape shape, std::vector<Index>& set) {
  std::vector<Index> counts(shape.features);
  for (const Index j : set) ++counts[shape.feature_and_output(j).first];
  for (Index feature = 0; feature < shape.features; ++feature) {
    if (2 * counts[feature] <= shape.outputs) continue;
    for (Index o = 0; o < shape.outputs; ++o) set.push_back(shape.index(feature, o));
  }
}

}  // namespace

std::vector<Index> working_set(ModelShape shape, Penalty penalty, double boost, Values model,
                               Values gradient, Index room) {
  using Violator = std::pair<double, Index>;
  std::vector<Index> chosen;
  std::vector<Violator> violators;
  for (Index j = 0; j < shape.weight_count(); ++j) {
    if (model[j] != 0) {
      chosen.push_back(j);
    } else if (const WeightPenalty own = penalty.at(shape, j);
               own.may_leave_zero(boost * gradient[j])) {
      violators.emplace_back(own.violation(0, boost * gradient[j]), j);
    }
  }
  const Index newcomers =
      room * std::max({kLeastNewcomers, kNewcomersPerOutput * shape.outputs, std::ssize(chosen)});
  if (std::ssize(violators) > newcomers) {
    std::ranges::nth_element(violators, violators.begin() + newcomers, std::greater{},
                             &Violator::first);
    violators.resize(newcomers);
  }
  for (const Violator& each : violators) chosen.push_back(each.second);
  if (shape.outputs > 1) complete_rows(shape, chosen);
  std::ranges::sort(chosen);
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  for (Index j = shape.weight_count(); shape.has_intercept && j < shape.size(); ++j)
    chosen.push_back(j);
  return chosen;
}

double largest_violation(ModelShape shape, Penalty penalty, Values model, Values gradient) {
  double largest = 0;
  for (Index j = 0; j < shape.size(); ++j)
    largest = std::max(largest, penalty.at(shape, j).violation(model[j], gradient[j]));
  return largest;
}

}  // namespace pylinclf
