#include "solvers/linear/perceptron.hpp"

#include "solvers/linear/passes.hpp"

namespace pylinclf {

Report train_perceptron(const Design& design, Targets targets, const PerceptronOptions& options,
                        PerceptronState state, Control& control) {
  constexpr Index kPrefetchDistance = 8;
  constexpr double kVisitOverhead = 500;
  const ModelShape shape = design.shape(1, options.has_intercept);
  const double row_cost =
      kVisitOverhead + design.product_cost(1) / std::max<Index>(design.rows(), 1);
  Design::Stage stage;
  return run_passes(targets, options, row_cost, control, [&](Indices order) {
    PassResult result;
    Index visits = state.visits;
    for (Index k = 0; k < std::ssize(order); ++k, ++visits) {
      control.poll_at_step(k);
      if (k + kPrefetchDistance < std::ssize(order)) design.prefetch(order[k + kPrefetchDistance]);
      const Index row = order[k];
      const RowBlock x = design.load(row, stage);
      double score;
      block_scores(x, shape, state.model, &score);
      if (!result.judge(targets.sign(row) * score)) continue;
      const double step = targets.sign(row) * targets.costs[row], missed = step * visits;
      add_block(x, shape, &step, state.model);
      if (options.averages) add_block(x, shape, &missed, state.lag);
    }
    state.visits = visits;
    return result;
  });
}

}  // namespace pylinclf
