// The Gram of the plain linear kernel, whose product X (X' coef) needs no kernel value at all.
#pragma once

#include "../../design/passes.hpp"
#include "../../gram/gram.hpp"

namespace pylinclf {

class LinearGram : public GramWrapper {
 public:
  LinearGram(Gram& blocks, const Design& design, Team& team)
      : GramWrapper(blocks), design_(design), team_(team) {}

  double cost() const override { return 1; }
  Precision fastest_precision() const override { return Precision::kDouble; }
  double product_cost(Index rows, Index cols) const override { return rows + cols; }

  void symmetric_product(Indices points, Values coef, Index outputs, Accuracy accuracy,
                         std::span<double> sums) override {
    product(points, points, coef, outputs, accuracy, sums);
  }

  void product(Indices rows, Indices cols, Values coef, Index outputs, Accuracy,
               std::span<double> sums) override {
    const ModelShape shape = design_.shape(outputs, false);
    const Index step = design_.block_rows();
    Vector weights(shape.size());
    Design::Stage stage;
    for (Index first = 0; first < std::ssize(cols); first += step) {
      add_block(design_.load(slice(cols, first, step), stage), shape, &coef[first * outputs],
                weights);
    }
    const double work = design_.product_cost(outputs) * rows.size() / design_.rows();
    team_.run_ranges(std::ssize(rows), kBlocksPerTask * step, work, [&](Index begin, Index end) {
      Design::Stage own_stage;
      Vector scores(step * outputs);
      for (Index first = begin; first < end; first += step) {
        const RowBlock block = design_.load(slice(rows, first, step), own_stage);
        block_scores(block, shape, weights, scores.data());
        for (size_t k = 0; k < block.size() * outputs; ++k) sums[first * outputs + k] += scores[k];
      }
    });
  }

 private:
  static constexpr Index kBlocksPerTask = 16;  // to pay for a task's scratch

  const Design& design_;
  Team& team_;
};

}  // namespace pylinclf
