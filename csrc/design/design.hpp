// The Design seam: all that a linear solver knows about X.
//
// Rows come out as float64 and centred, whatever their dtype, order and storage. They are read in
// place where they already are, and otherwise converted a few at a time.
#pragma once

#include "../core/buffer.hpp"
#include "../core/matrix.hpp"
#include "../core/team.hpp"

namespace pylinclf {

// A model is one flat vector: the weights, in the order that suits the rows, then the intercepts.
struct ModelShape {
  Index features;
  Index outputs;
  bool feature_major;
  bool has_intercept;  // if not, the intercepts are there but stay zero

  Index weight_count() const { return features * outputs; }
  Index size() const { return weight_count() + outputs; }

  // The intercept counts as feature number `features`.
  Index index(Index feature, Index output) const {
    return feature_major || feature == features ? feature * outputs + output
                                                : output * features + feature;
  }
  std::pair<Index, Index> feature_and_output(Index index) const {
    if (feature_major || index >= weight_count()) return {index / outputs, index % outputs};
    return {index % features, index / features};
  }
};

// Callers hold a model as a table instead: [outputs][features + 1], with the intercepts last.
void table_to_model(ModelShape shape, Values table, std::span<double> model);
void model_to_table(ModelShape shape, Values model, std::span<double> table);

// A stride for dense rows: an odd number of cache lines, so that the entries of a column fall in
// different cache sets.
template <class T>
Index padded_length(Index length) {
  return length < kLineValues<T> ? length : (ceil_div(length, kLineValues<T>) | 1) * kLineValues<T>;
}

using RowBlock = std::span<const Row<double>>;

class Design {
 public:
  // Holds converted rows until its next use.
  class Stage {
    friend Design;
    std::vector<Row<double>> rows_;
    Buffer<double> values_;
    Buffer<Column> columns_;
  };

  // `centre` is empty, or subtracted from every stored entry. For sparse rows it must therefore be
  // zero in each column that some row lacks.
  Design(const Matrix& matrix, Values centre);

  Index rows() const { return matrix_.rows; }
  Index features() const { return matrix_.cols; }
  Index entries() const { return stored_entries(matrix_); }
  bool is_sparse() const { return matrix_.sparse; }
  bool is_by_columns() const {
    return !is_sparse() && matrix_.row_stride == 1 && matrix_.col_stride != 1;
  }
  const Matrix& matrix() const { return matrix_; }
  const double* centre() const { return centre_; }  // null if there is none
  ModelShape shape(Index outputs, bool has_intercept) const {
    return {features(), outputs, is_sparse(), has_intercept};
  }

  // Rough times, in dense multiply-adds, of X W and of X' D X.
  double product_cost(Index outputs) const;
  double gram_cost() const;

  // As many rows as stay in cache between a product and its transpose.
  Index block_rows() const { return block_rows_; }

  RowBlock load(Index begin, Index end, Stage& stage) const;
  RowBlock load(Indices rows, Stage& stage) const;
  RowBlock load(Index row, Stage& stage) const { return load(row, row + 1, stage); }
  // For a solver at place k of a random order: starts to fetch the rows that it will soon load.
  // Returns one of them, whose other data the solver may fetch too.
  Index prefetch(Indices order, Index k) const;

  // Writes dense rows, centred, `stride` apart.
  template <class T>
  void copy_rows(Index first, Index count, T* out, Index stride) const;

  // The same rows, for a solver that visits them in random order. In a column-major X, each entry
  // of a row would miss the cache, so that is copied once, unless it is huge.
  const Design& for_random_access(Team& team) const;

  // The same rows, centred and rounded to float32, for passes that need not be exact. Dense rows
  // that would be converted in each pass are copied once, unless they are large.
  const Design& in_single_precision(Team& team) const;

  // Calls visit(first row, count, task, stage) for each range of `height` rows. A task's ranges
  // come in order, on one thread.
  template <class Visitor>
  void for_each_range(Index height, Index tasks, double work, Team& team, Visitor visit) const {
    const Index ranges = ceil_div(rows(), height);
    team.run(tasks, work, [&](Index task) {
      const auto stage = stages_.borrow();
      for (Index k = ranges * task / tasks; k < ranges * (task + 1) / tasks; ++k) {
        team.control().poll();
        visit(k * height, std::min(height, rows() - k * height), task, *stage);
      }
    });
  }

  // Calls visit(rows, first row, task) for each block of rows, likewise.
  template <class Visitor>
  void for_each_block(Index tasks, double work, Team& team, Visitor visit) const {
    for_each_range(block_rows_, tasks, work, team,
                   [&](Index first, Index count, Index task, Stage& stage) {
                     visit(load(first, first + count, stage), first, task);
                   });
  }

  // How many tasks a pass should have, if each needs its own copy of `sums` running sums.
  Index task_count(Index sums, double work) const;

 private:
  template <class RowAt>
  RowBlock load_rows(Index count, RowAt row_at, Stage& stage) const;

  const Matrix matrix_;
  const double* const centre_;
  const Index block_rows_;
  mutable Pool<Stage> stages_;
  mutable std::mutex copy_mutex_;
  mutable Buffer<std::byte> copied_values_;
  mutable Buffer<float> rounded_values_;
  mutable std::unique_ptr<Design> copy_, rounded_;
};

// Calls visit(feature, value) for each entry of a row.
template <class T, class Visitor>
void for_each_entry(const Row<T>& row, Visitor visit) {
  for (Index k = 0; k < row.size; ++k) visit(row.columns ? row.columns[k] : k, row.values[k]);
}

}  // namespace pylinclf
