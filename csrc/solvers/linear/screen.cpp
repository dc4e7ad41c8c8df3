#include "screen.hpp"

#include "../../core/route.hpp"
#include "../../design/passes.hpp"
#include "working_set.hpp"

namespace pylinclf {
namespace {

// Screening pays if it keeps at most one feature in this many.
constexpr Index kScreeningRatio = 4;
// A copy of sparse columns costs passes over X, however few they are. So it takes more, to last.
constexpr Index kSparseRoom = 4;
constexpr double kLargestForeseenGrowth = 1.5;

}  // namespace

Screen::Part::Part(const RowLossSum& whole, Penalty whole_penalty, std::vector<Index> chosen,
                   Team& team)
    : features(std::move(chosen)),
      penalties(gather(whole_penalty.features, whole_penalty.is_uniform() ? Indices{} : features)),
      data(copy(whole, team), whole.loss, whole.shape.has_intercept, team),
      rows(data.design, team) {}

const Design& Screen::Part::copy(const RowLossSum& whole, Team& team) {
  if (whole.design.is_sparse())
    return sparse_values.emplace(whole.design, features, whole.loss.targets.costs, team).design();
  const Index width = std::ssize(features), height = whole.design.rows();
  double* values = dense_values.reserve(height * width);
  copy_columns(whole.design, features, values, team);
  return dense_rows.emplace(dense_matrix<double>(values, height, width, width, 1), Values{});
}

std::vector<Index> Screen::likely_features(Values model, Values gradient, Index room) const {
  const ModelShape shape = whole_.shape;
  std::vector<Index> features;
  for (const Index j :
       working_set(shape, penalty_, room / kNearlyViolating, model, gradient, room)) {
    if (j < shape.weight_count()) features.push_back(shape.feature_and_output(j).first);
  }
  std::ranges::sort(features);
  features.erase(std::unique(features.begin(), features.end()), features.end());
  return features;
}

Screen::Part* Screen::part_for(Values model, Values gradient) {
  const Design& design = whole_.design;
  // Softmax picks its own sparse columns. A copy of others is repaid only along a path.
  const bool repays_sparse_copy =
      PickedColumns::takes(design) && whole_.shape.outputs == 1 && !last_gradient_.empty();
  if (design.is_sparse() && !repays_sparse_copy) return nullptr;
  std::vector<Index> features = likely_features(model, gradient, 1);
  if (features.empty()) return nullptr;
  if (design.is_sparse()) {
    if (part_ && std::ranges::includes(part_->features, features)) return &*part_;
    features = likely_features(model, gradient, kSparseRoom);
  }
  if (kScreeningRatio * std::ssize(features) > design.features() || !is_chosen("screening"))
    return nullptr;
  return &part_.emplace(whole_, penalty_, std::move(features), team_);
}

// Calls visit(its index in the part, its index in the whole), for the intercepts too.
template <class Visitor>
void Screen::for_each_weight(Visitor visit) const {
  const ModelShape inner = part_->data.shape, outer = whole_.shape;
  for (Index f = 0; f <= inner.features; ++f) {
    const Index feature = f < inner.features ? part_->features[f] : outer.features;
    for (Index o = 0; o < outer.outputs; ++o) visit(inner.index(f, o), outer.index(feature, o));
  }
}

Vector Screen::reduce(Values model) const {
  Vector reduced(part_->data.shape.size());
  for_each_weight([&](Index inner, Index outer) { reduced[inner] = model[outer]; });
  return reduced;
}

void Screen::expand(Values reduced, std::span<double> model) const {
  for_each_weight([&](Index inner, Index outer) { model[outer] = reduced[inner]; });
}

void Screen::remember(Values gradient) {
  last_gradient_.assign(gradient.begin(), gradient.end());
  last_costs_ = total_size(whole_.loss.targets.costs);
}

Vector Screen::expected_gradient() const {
  if (last_gradient_.empty()) return {};
  const double growth = total_size(whole_.loss.targets.costs) / last_costs_;
  if (!(growth <= kLargestForeseenGrowth)) return {};
  Vector gradient = last_gradient_;
  for (double& slope : gradient) slope *= growth;
  return gradient;
}

}  // namespace pylinclf
