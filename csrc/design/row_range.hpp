// Some consecutive rows of X, and their two products with a model.
#pragma once

#include "../simd/dispatch.hpp"
#include "passes.hpp"

namespace pylinclf {

// With one output the rows are read in place, if they can be. Otherwise they are staged once.
class RowRange {
 public:
  RowRange(const Design& design, ModelShape shape, Index first, Index count, Design::Stage& stage)
      : design_(design),
        shape_(shape),
        first_(first),
        count_(count),
        staged_(is_in_place(design, shape) ? RowBlock{}
                                           : design.load(first, first + count, stage)) {}

  static bool is_in_place(const Design& design, ModelShape shape) {
    const Matrix& X = design.matrix();
    return shape.outputs == 1 && X.value_bytes > 1 &&
           (X.sparse ? !X.wide && !design.centre() : X.col_stride == 1 || X.row_stride == 1);
  }

  // How many rows to take at once. A column's part must be long enough to stream from memory.
  static Index best_count(const Design& design, ModelShape shape) {
    constexpr Index kColumnRun = 1024;
    return is_in_place(design, shape) && design.is_by_columns() ? kColumnRun : design.block_rows();
  }

  // scores = X W + b
  void scores(Values model, double* scores) const {
    if (!staged_.empty()) return block_scores(staged_, shape_, model, scores);
    std::fill_n(scores, count_, 0);
    simd::ops().rows.add_product(design_.matrix(), design_.centre(), first_, count_, model.data(),
                                 scores);
    for (Index i = 0; shape_.has_intercept && i < count_; ++i) scores[i] += model[shape_.features];
  }

  // W += X' coef
  void add_to_weights(const double* coef, std::span<double> model) const {
    const simd::RowOps& ops = simd::ops().rows;
    if (!staged_.empty())
      return ops.add_rows(staged_.data(), count_, coef, shape_.outputs, model.data());
    ops.add_transposed_product(design_.matrix(), design_.centre(), first_, count_, coef,
                               model.data());
  }

  // The same, and the intercepts gain the sums of coef.
  void add_to(const double* coef, std::span<double> model) const {
    if (!staged_.empty()) return add_block(staged_, shape_, coef, model);
    add_to_weights(coef, model);
    if (shape_.has_intercept) model[shape_.features] += std::accumulate(coef, coef + count_, 0.0);
  }

 private:
  const Design& design_;
  const ModelShape shape_;
  const Index first_, count_;
  const RowBlock staged_;
};

}  // namespace pylinclf
