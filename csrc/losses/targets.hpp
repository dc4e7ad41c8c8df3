// The labels or target values and the costs of the rows, and how a classification splits into
// problems.
#pragma once

#include "../simd/finite.hpp"

namespace pylinclf {

// Two classes need one problem or output, and more classes need one each.
inline Index output_count(Index classes) {
  require(classes >= 2, "there must be two classes or more");
  return classes == 2 ? 1 : classes;
}

// How many classes a model with this many outputs tells apart.
inline Index class_count(Index outputs) { return outputs == 1 ? 2 : outputs; }

inline void require_row_for_each_class(Index classes, Index rows) {
  require(classes >= 2 && classes <= rows, "there must be two classes or more, and a row for each");
}

// What a regression has in place of labels. The solvers work best if the values' spread is about 1.
struct RealTargets {
  Values values;
  double epsilon = 0;  // residuals up to this cost nothing
};

// What one problem is to predict.
struct Targets {
  Indices labels;
  Values costs;    // C times each row's weight
  Index classes;   // of softmax
  Index positive;  // the label with y = +1, for the other losses
  RealTargets real = {};

  bool is_regression() const { return !real.values.empty(); }
  double sign(Index row) const { return 2.0 * (labels[row] == positive) - 1; }
  [[gnu::always_inline]] void prefetch(Index row) const {
    is_regression() ? __builtin_prefetch(&real.values[row]) : __builtin_prefetch(&labels[row]);
    __builtin_prefetch(&costs[row]);
  }
};

// The rows as the caller gives them. A regression counts as two classes, and has no labels.
struct LabelledRows {
  Indices labels;  // from 0 to classes - 1
  Index classes;
  Values costs;  // C times each row's weight
  RealTargets real = {};

  void check(Index rows) const {
    if (real.values.empty()) {
      require_size(labels, rows, "labels");
      require_indices(labels, classes, "labels");
    } else {
      require_finite(real.values, rows, "targets");
      require(classes == 2, "a regression has one output");
      require(real.epsilon >= 0 && real.epsilon < kInfinity, "epsilon must not be negative");
    }
    require_costs(costs, rows);
  }

  // The k-th one-vs-rest problem. A single problem has class 1 as its positive class.
  Targets targets(Index k) const {
    return {labels, costs, classes, output_count(classes) == 1 ? 1 : k, real};
  }
};

// Several labels for each row: a binary problem for each label.
struct LabelSets {
  // Label k is on rows[starts[k]] to rows[starts[k + 1] - 1], as in a CSC matrix.
  Indices starts, rows;
  Values class_factors;  // [label][2]: on the costs of the rows without it, and with it

  // Holds one label's targets.
  struct Arrays {
    std::vector<Index> labels;
    Vector costs;
  };

  Index count() const { return std::max<Index>(std::ssize(starts) - 1, 0); }
  void check(Index row_count) const;
  Targets targets(Index label, Values costs, Arrays& arrays) const;
};

}  // namespace pylinclf
