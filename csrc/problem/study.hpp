// Many fits of one estimator to parts of one matrix: each set of its columns, on each split of its
// rows. One such fit is a trial. Cross-validation, permutation tests and searchlights are studies.
#pragma once

#include "../core/matrix.hpp"

namespace pylinclf {

struct Study {
  Matrix X;
  // Set k is the columns from set_starts[k] up to set_starts[k + 1]. Several need a dense X.
  Indices set_starts;

  // These are [split][row]. Only one of `labels` and `values` is given.
  Indices labels;
  Values values;
  Values counts;   // how often the row is among the training rows
  Values factors;  // on its cost: that count, times any class weight
  // Split k tests the rows from test_starts[k] up to test_starts[k + 1] in `tests`.
  Indices test_starts, tests;

  // What is done to the columns first, by the statistics of each split's training rows.
  bool subtracts_mean = false, divides_by_deviation = false;

  // Throws std::invalid_argument unless its arrays agree.
  void check() const;

  Index sets() const { return std::ssize(set_starts) - 1; }
  Index splits() const { return std::ssize(test_starts) - 1; }
  bool standardises() const { return subtracts_mean || divides_by_deviation; }
  Indices tests_of(Index split) const {
    return tests.subspan(test_starts[split], test_starts[split + 1] - test_starts[split]);
  }
  template <class T>
  std::span<T> of_split(std::span<T> table, Index split) const {
    return table.empty() ? table : table.subspan(split * X.rows, X.rows);
  }
};

// The rows that some trials share: one set of columns, standardised for one set of training rows.
class SharedColumns {
 public:
  // With `may_centre`, dense rows may be moved by any one point.
  SharedColumns(const Study& study, Index set, Index split, bool may_centre);
  SharedColumns(const SharedColumns&) = delete;

  const Matrix& rows() const { return rows_; }

 private:
  Matrix rows_;
  Vector values_;
};

// The splits in groups that have the same SharedColumns.
std::vector<std::vector<Index>> splits_that_share(const Study& study);

}  // namespace pylinclf
