#include "partition_sums.hpp"

#include "../../design/passes.hpp"

namespace pylinclf {
namespace {

Values argument(const Question& question, const char* name) {
  const auto found = question.find(name);
  require(found != question.end(), "the question lacks an argument");
  return found->second;
}

Values argument(const Question& question, const char* name, Index size) {
  const Values values = argument(question, name);
  require_size(values, size, name);
  return values;
}

// Leaves the multipliers and the sharpness, to which the data's loss refers, as the present round
// has them. One pass over X scores the models of all past rounds.
void replay_rounds(RowLossSum& data, const Question& question, Vector& multipliers,
                   double& sharpness, Team& team) {
  const Values sharpnesses = argument(question, "sharpness");
  const Index rounds = std::ssize(sharpnesses) - 1, rows = data.design.rows();
  require(rounds >= 0, "the question lacks a sharpness");
  const Values table = argument(question, "rounds", rounds * data.shape.size());
  const ModelShape shape = data.design.shape(rounds, data.shape.has_intercept);
  Vector models(table.size()), scores(rows * rounds);
  if (rounds > 0) {
    table_to_model(shape, table, models);
    compute_scores(data.design, shape, models, scores, team);
  }
  for (Index round = 0; round < rounds; ++round) {
    sharpness = sharpnesses[round];
    for (Index row = 0; row < rows; ++row) data.scores[row] = scores[row * rounds + round];
    data.loss.evaluate(0, rows, data.scores.data(), data.slopes.data(), data.curvatures.data());
    std::ranges::copy(data.slopes, multipliers.begin());
  }
  sharpness = sharpnesses.back();
}

// The Hessian's upper triangle on some coordinates, row by row. Each pair of outputs takes one
// weighted Gram matrix, of the features that either has in the set.
Vector hessian_on(const RowLossSum& data, Indices set, Team& team) {
  const ModelShape shape = data.shape;
  const Index size = std::ssize(set), rows = data.design.rows();
  std::vector<std::vector<Index>> members(shape.outputs);  // as positions in the set
  for (Index k = 0; k < size; ++k) members[shape.feature_and_output(set[k]).second].push_back(k);
  const auto feature_of = [&](Index k) { return shape.feature_and_output(set[k]).first; };

  Vector triangle(size * (size + 1) / 2), weights(rows), gram;
  std::vector<Index> places(size);
  for (Index a = 0; a < shape.outputs; ++a) {
    for (Index b = a; b < shape.outputs; ++b) {
      if (members[a].empty() || members[b].empty()) continue;
      std::vector<Index> both = members[a], features{shape.features};
      both.insert(both.end(), members[b].begin(), members[b].end());
      for (const Index k : both) features.push_back(feature_of(k));
      std::ranges::sort(features);
      features.erase(std::unique(features.begin(), features.end()), features.end());
      for (const Index k : both)
        places[k] = std::ranges::lower_bound(features, feature_of(k)) - features.begin();

      for (Index row = 0; row < rows; ++row)
        weights[row] = data.loss.hessian_entry(row, &data.curvatures[row * shape.outputs], a, b);
      const Index side = std::ssize(features);
      gram.assign(side * side, 0);
      add_weighted_gram(data.design, Indices(features).first(side - 1), weights, gram, team);
      for (const Index k : members[a]) {
        for (const Index l : members[b]) {
          const auto [i, j] = std::minmax(k, l);
          const auto [f, g] = std::minmax(places[k], places[l]);
          triangle[i * size - i * (i + 1) / 2 + j] = gram[f * side + g];
        }
      }
    }
  }
  return triangle;
}

std::vector<Index> as_coordinates(Values values, Index size) {
  const auto is_inside = [&](double value) { return value >= 0 && value < size; };
  require(std::ranges::all_of(values, is_inside), "a coordinate is outside the model");
  return {values.begin(), values.end()};
}

}  // namespace

Vector partition_sums(const Design& design, LossKind kind, Targets targets, bool has_intercept,
                      const Question& question, Team& team) {
  const LossTraits& traits = traits_of(kind);
  require(targets.classes >= 2 + traits.is_softmax && targets.classes < (1 << 20),
          "the number of classes is invalid");
  LabelledRows{targets.labels, targets.classes, targets.costs, targets.real}.check(design.rows());
  Vector multipliers(traits.is_svm ? design.rows() : 0);
  double sharpness = 1;
  const auto loss = make_loss(kind, targets);
  const auto smoothed =
      traits.is_svm ? make_smoothed_loss(targets, multipliers, sharpness) : nullptr;
  RowLossSum data(design, smoothed ? *smoothed : *loss, has_intercept, team);
  const Index size = data.shape.size();
  const Values model = argument(question, "model", size);
  if (smoothed) replay_rounds(data, question, multipliers, sharpness, team);

  Vector answer, vector(size);
  const auto add = [&](Values values) {
    answer.insert(answer.end(), values.begin(), values.end());
  };
  if (question.contains("gradient")) {
    const double value = data.evaluate(model, vector);
    answer = {value, smoothed ? loss->along(data.scores, {}, 0, team).value : value};
    add(data.class_flows());
    add(vector);
  } else {
    data.move_to(model);
  }
  if (question.contains("hessian"))
    add(hessian_on(data, as_coordinates(argument(question, "hessian"), size), team));
  if (question.contains("diagonal")) {
    data.hessian_diagonal(vector);
    add(vector);
  }
  if (question.contains("product")) {
    data.hessian_product(argument(question, "product", size), vector);
    add(vector);
  }
  if (question.contains("lengths")) {
    data.aim(argument(question, "direction", size));
    for (const double length : argument(question, "lengths")) {
      const auto [value, slope, curvature] = data.along(length);
      answer.insert(answer.end(), {value, slope, curvature});
    }
  }
  if (question.contains("dual_value"))
    answer.push_back(data.dual_sums(argument(question, "dual_value", loss->classes()), {}));
  if (question.contains("dual_sums")) {
    answer.push_back(data.dual_sums(argument(question, "dual_sums", loss->classes()), vector));
    add(vector);
  }
  return answer;
}

}  // namespace pylinclf
