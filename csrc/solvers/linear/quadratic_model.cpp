#include "solvers/linear/quadratic_model.hpp"

#include <utility>

#include "simd/dispatch.hpp"

namespace pylinclf {
namespace {

class DenseModel : public QuadraticModel {
 public:
  explicit DenseModel(LossSum& data)
      : size_(data.shape.size()), hessian_(size_ * size_), bend_(size_) {
    data.add_hessian(hessian_);
    for (Index i = 0; i < size_; ++i) {
      for (Index j = 0; j < i; ++j) hessian_[i * size_ + j] = hessian_[j * size_ + i];
    }
  }

  double curvature(Index j) const override { return hessian_[j * (size_ + 1)]; }
  double bend(Index j) const override { return bend_[j]; }
  void move(Index j, double change) override {
    simd::add_scaled(change, Values(hessian_).subspan(j * size_, size_), bend_);
  }
  void clear() override { std::ranges::fill(bend_, 0); }
  double cost(Index) const override { return 2 * size_; }

 private:
  const Index size_;
  Vector hessian_, bend_;
};

// The sum of term(row, value) over a column, in four chains.
template <class Term>
double sum_over(Columns::Entries column, Term term) {
  double sums[4] = {};
  Index k = 0;
  for (; k + 4 <= column.size; k += 4) {
    for (int c = 0; c < 4; ++c) sums[c] += term(column.rows[k + c], column.values[k + c]);
  }
  for (; k < column.size; ++k) sums[0] += term(column.rows[k], column.values[k]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

class ColumnModel : public QuadraticModel {
 public:
  ColumnModel(const RowLossSum& data, const Columns& columns)
      : data_(data), columns_(columns), outputs_(data.shape.outputs), cells_(data.scores.size()) {
    const Index rows = data.design.rows();
    for (Index row = 0; row < rows; ++row) {
      for (Index o = 0; o < outputs_; ++o)
        cells_[o * rows + row] = {data.curvatures[row * outputs_ + o], 0};
    }
    if (outputs_ == 1) return;
    for (const double cost : data.loss.targets.costs)
      couplings_.push_back({cost > 0 ? 1 / cost : 0, 0});
  }

  double curvature(Index j) const override {
    const auto [column, cells] = locate(j);
    return sum_over(column, [&, cells = cells](Index row, double x) {
      const double h = cells[row].weight;
      return x * x * (outputs_ == 1 ? h : h * (1 - h * couplings_[row].weight));
    });
  }

  double bend(Index j) const override {
    const auto [column, cells] = locate(j);
    if (outputs_ == 1) {
      return sum_over(column, [cells = cells](Index row, double x) { return x * cells[row].sum; });
    }
    return sum_over(column, [&, cells = cells](Index row, double x) {
      return x * (cells[row].sum - cells[row].weight * couplings_[row].sum);
    });
  }

  void move(Index j, double change) override {
    const auto [column, cells] = locate(j);
    const auto add = [&, column = column, cells = cells](auto couple) {
#pragma GCC unroll 4
      for (Index k = 0; k < column.size; ++k) {
        const Index row = column.rows[k];
        const double pull = change * column.values[k] * cells[row].weight;
        cells[row].sum += pull;
        couple(row, pull);
      }
    };
    if (outputs_ == 1) return add([](Index, double) {});
    add([&](Index row, double pull) { couplings_[row].sum += pull * couplings_[row].weight; });
  }

  void clear() override {
    for (Cell& cell : cells_) cell.sum = 0;
    for (Cell& cell : couplings_) cell.sum = 0;
  }

  double reach(Index j) const override {
    const Columns::Entries column = locate(j).first;
    return simd::ops().rows.max_magnitude(column.values, true, column.size);
  }

  double cost(Index j) const override { return 12.0 * locate(j).first.size; }

 private:
  // For each output and row: the curvature h, and h times the change in the score. For each row of
  // a coupled loss: 1 / cost, and that times the total over outputs.
  struct Cell {
    double weight, sum;
  };

  std::pair<Columns::Entries, Cell*> locate(Index j) const {
    const auto [feature, output] = data_.shape.feature_and_output(j);
    return {columns_[feature], &cells_[output * data_.design.rows()]};
  }

  const RowLossSum& data_;
  const Columns& columns_;
  const Index outputs_;
  mutable std::vector<Cell> cells_;
  std::vector<Cell> couplings_;
};

}  // namespace

Columns::Columns(const Design& design, Team& team)
    : is_sparse_(design.is_sparse()),
      starts_(design.features() + 2),
      values_(design.entries() + design.rows()),
      rows_((is_sparse_ ? design.entries() : 0) + design.rows()) {
  const Index rows = design.rows(), features = design.features();
  require(rows <= std::numeric_limits<Column>::max(), "an L1 penalty takes at most 2^31 - 1 rows");
  const double work = 2 * design.product_cost(1);
  if (is_sparse_) {
    // A counting sort. Each task owns its own stretch of every column.
    const Index tasks = design.task_count(features, work);
    std::vector<Index> next(tasks * features);
    design.for_each_block(tasks, work, team, [&](RowBlock block, Index, Index task) {
      for (const Row<double>& row : block) {
        for (Index k = 0; k < row.size; ++k) ++next[task * features + row.columns[k]];
      }
    });
    for (Index feature = 0, total = 0; feature < features; starts_[++feature] = total) {
      for (Index task = 0; task < tasks; ++task)
        total += std::exchange(next[task * features + feature], total);
    }
    design.for_each_block(tasks, work, team, [&](RowBlock block, Index first, Index task) {
      for (const Row<double>& row : block) {
        for (Index k = 0; k < row.size; ++k) {
          const Index at = next[task * features + row.columns[k]]++;
          values_[at] = row.values[k];
          rows_[at] = first;
        }
        ++first;
      }
    });
  } else {
    for (Index feature = 0; feature <= features; ++feature) starts_[feature] = feature * rows;
    design.for_each_block(design.task_count(0, work), work, team,
                          [&](RowBlock block, Index first, Index) {
                            for (Index feature = 0; feature < features; ++feature) {
                              float* out = &values_[feature * rows + first];
                              for (const Row<double>& row : block) *out++ = row.values[feature];
                            }
                          });
  }
  starts_[features + 1] = starts_[features] + rows;
  std::fill_n(&values_[starts_[features]], rows, 1);
  Column* all_rows = &rows_[is_sparse_ ? starts_[features] : 0];
  std::iota(all_rows, all_rows + rows, 0);
}

Columns::Entries Columns::operator[](Index feature) const {
  const Index start = starts_[feature];
  return {&values_[start], &rows_[is_sparse_ ? start : 0], starts_[feature + 1] - start};
}

std::unique_ptr<QuadraticModel> make_dense_model(LossSum& data) {
  return std::make_unique<DenseModel>(data);
}

std::unique_ptr<QuadraticModel> make_column_model(const RowLossSum& data, const Columns& columns) {
  return std::make_unique<ColumnModel>(data, columns);
}

}  // namespace pylinclf
