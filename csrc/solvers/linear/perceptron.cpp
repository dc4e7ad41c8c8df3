#include "perceptron.hpp"

#include <bit>

#include "../../design/row_range.hpp"

namespace pylinclf {

namespace {

// To judge whether a fit is worth threads.
constexpr double kTypicalEpochs = 5;

Report train_one(const Design& design, Targets targets, const PerceptronOptions& options,
                 std::span<double> model, std::span<double> lag, Index& total_visits,
                 Control& control) {
  constexpr double kVisitOverhead = 500;
  const ModelShape shape = design.shape(1, options.has_intercept);
  const double row_cost =
      kVisitOverhead + design.product_cost(1) / std::max<Index>(design.rows(), 1);
  Design::Stage stage;
  Index visits = total_visits;  // that shares a cache line with the other problems'
  Report report = run_passes(targets, options, row_cost, control, [&](Indices order) {
    PassResult result;
    for (Index k = 0; k < std::ssize(order); ++k, ++visits) {
      control.poll_at_step(k);
      targets.prefetch(design.prefetch(order, k));
      const Index row = order[k];
      const RowRange x(design, shape, row, 1, stage);
      double score;
      x.scores(model, &score);
      if (!result.judge(targets.sign(row) * score)) continue;
      const double step = targets.sign(row) * targets.costs[row], missed = step * visits;
      x.add_to(&step, model);
      if (options.averages) x.add_to(&missed, lag);
    }
    return result;
  });
  total_visits = visits;
  return report;
}

}  // namespace

std::vector<Report> train_perceptron(const Design& design, LabelledRows rows,
                                     const PerceptronOptions& options, PerceptronState state,
                                     Team& team) {
  const Index count = output_count(rows.classes), size = design.features() + 1;
  const Index lag_size = options.averages ? size : 0;
  rows.check(design.rows());
  require_size(state.visits, count, "visits");
  require_indices(state.visits, kMostVisits, "visits");
  require_finite(state.models, count * size, "coef_");
  require_finite(state.lags, count * lag_size, "the running average");

  std::vector<Report> reports(count);
  team.control().expect_subproblems(count);
  team.run(count, kTypicalEpochs * count * design.product_cost(1), [&](Index k) {
    reports[k] =
        train_one(design.for_random_access(team), rows.targets(k), options,
                  state.models.subspan(k * size, size), state.lags.subspan(k * lag_size, lag_size),
                  state.visits[k], team.control());
  });
  return reports;
}

bool advance_mean(Values mean, Values model, Values lag, Index visits, Index later,
                  std::span<double> advanced) {
  const double before = std::max<Index>(visits, 1), after = std::max<Index>(later, 1);
  uint64_t edits = 0;  // this form of comparison vectorises
  for (size_t j = 0; j < mean.size(); ++j) {
    edits |= std::bit_cast<uint64_t>(mean[j] - (model[j] - lag[j] / before));
    advanced[j] = model[j] - lag[j] / after;
  }
  return edits << 1 == 0;  // a zero's sign is no edit
}

}  // namespace pylinclf
