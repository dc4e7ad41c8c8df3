#include "quadratic_model.hpp"

#include <utility>

#include "../../design/passes.hpp"
#include "../../simd/dispatch.hpp"

namespace pylinclf {
namespace {

double largest_entry(const Row<float>& column) {
  return simd::max_magnitude(column.values, column.size);
}

class DenseModel : public QuadraticModel {
 public:
  // Takes the rows and columns `set` from an upper triangle. `reaches` may be empty.
  DenseModel(Values upper, Index side, Indices set, Vector reaches)
      : size_(std::ssize(set)),
        hessian_(size_ * size_),
        bend_(size_),
        reaches_(std::move(reaches)) {
    for (Index i = 0; i < size_; ++i) {
      for (Index j = 0; j < size_; ++j) {
        hessian_[i * size_ + j] = upper[std::min(set[i], set[j]) * side + std::max(set[i], set[j])];
      }
    }
  }

  double curvature(Index j) const override { return hessian_[j * (size_ + 1)]; }
  double bend(Index j) const override { return bend_[j]; }
  void move(Index j, double change) override { simd::add_scaled(change, row(j), bend_); }
  void clear() override { std::ranges::fill(bend_, 0); }
  Values row(Index j) const override { return Values(hessian_).subspan(j * size_, size_); }
  double reach(Index j) const override { return reaches_.empty() ? 0 : reaches_[j]; }
  double cost(Index) const override { return 2 * size_; }

 private:
  const Index size_;
  Vector hessian_, bend_, reaches_;
};

class ColumnModel : public QuadraticModel {
 public:
  ColumnModel(const RowLossSum& data, const Columns& columns, Indices set)
      : curvatures_(data.curvatures), pulls_(curvatures_.size()) {
    for (const Index j : set) columns_.push_back(columns[j]);
  }

  double curvature(Index j) const override {
    return ops_.squared_column_dot(columns_[j], curvatures_.data());
  }
  double bend(Index j) const override { return ops_.column_dot(columns_[j], pulls_.data()); }
  void move(Index j, double change) override {
    ops_.add_weighted_column(columns_[j], change, curvatures_.data(), pulls_.data());
  }
  void clear() override { std::ranges::fill(pulls_, 0); }
  double reach(Index j) const override { return largest_entry(columns_[j]); }

  double cost(Index j) const override {
    return (columns_[j].columns ? kEntryCost : kDenseEntryCost) * columns_[j].size;
  }

 private:
  // A multiply-add by index, and one along a dense column, in those of a matrix product.
  static constexpr double kEntryCost = 12, kDenseEntryCost = 5;

  const simd::RowOps& ops_ = simd::ops().rows;
  const Values curvatures_;  // of the rows
  std::vector<Row<float>> columns_;
  Vector pulls_;  // each row's curvature, times the change in its score
};

}  // namespace

Columns::Columns(const Design& design, Team& team)
    : is_sparse_(design.is_sparse()),
      starts_(design.features() + 2),
      values_(design.entries() + design.rows()),
      rows_(is_sparse_ ? design.entries() : 0) {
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
}

Row<float> Columns::operator[](Index feature) const {
  const Index start = starts_[feature];
  const bool is_whole = !is_sparse_ || feature + 2 == std::ssize(starts_);
  return {&values_[start], is_whole ? nullptr : rows_.data() + start, starts_[feature + 1] - start};
}

std::unique_ptr<QuadraticModel> make_stored_model(Values upper, Index side, Index size) {
  return std::make_unique<DenseModel>(upper, side, index_range(0, size), Vector{});
}

std::unique_ptr<QuadraticModel> make_dense_model(LossSum& data, Indices set) {
  const Index side = data.shape.size();
  Vector upper(side * side);
  data.add_hessian(upper);
  return std::make_unique<DenseModel>(upper, side, set, Vector{});
}

std::unique_ptr<QuadraticModel> make_column_model(const RowLossSum& data, const Columns& columns,
                                                  Indices set) {
  return std::make_unique<ColumnModel>(data, columns, set);
}

std::unique_ptr<QuadraticModel> make_restricted_model(const RowLossSum& data,
                                                      const Columns& columns, Indices set,
                                                      Team& team) {
  const Index size = std::ssize(set), side = size + !data.shape.has_intercept;
  Vector upper(side * side), reaches;
  add_weighted_gram(data.design, set.first(side - 1), data.curvatures, upper, team);
  for (const Index j : set) reaches.push_back(largest_entry(columns[j]));
  return std::make_unique<DenseModel>(upper, side, index_range(0, size), reaches);
}

}  // namespace pylinclf
