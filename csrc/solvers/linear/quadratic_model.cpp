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

// A row's Hessian in its scores is diag(h), less h h' / cost if the loss couples several outputs.
class ColumnModel : public QuadraticModel {
 public:
  ColumnModel(const RowLossSum& data, const Columns& columns, Indices set)
      : shape_(data.shape),
        rows_(data.design.rows()),
        is_coupled_(shape_.outputs > 1),
        curvatures_(data.scores.size()),
        pulls_(data.scores.size()),
        shares_(is_coupled_ ? data.scores.size() : 0),
        diagonals_(shares_.size()),
        mean_changes_(is_coupled_ ? rows_ : 0) {
    for (const Index j : set) {
      const auto [feature, output] = shape_.feature_and_output(j);
      coordinates_.push_back({columns[feature], output * rows_});
    }
    for (Index row = 0; row < rows_; ++row) {
      const double cost = data.loss.targets.costs[row];
      for (Index o = 0; o < shape_.outputs; ++o) {
        const double h = curvatures_[o * rows_ + row] = data.curvatures[row * shape_.outputs + o];
        if (!is_coupled_ || cost == 0) continue;
        shares_[o * rows_ + row] = h / cost;
        diagonals_[o * rows_ + row] = h * (1 - h / cost);
      }
    }
  }

  double curvature(Index j) const override {
    const auto [column, first] = coordinates_[j];
    return ops_.squared_column_dot(column, &(is_coupled_ ? diagonals_ : curvatures_)[first]);
  }

  double bend(Index j) const override {
    const auto [column, first] = coordinates_[j];
    if (!is_coupled_) return ops_.column_dot(column, pulls_.data());
    double sum = 0;
    for_each_entry(column, [&, first = first](Index row, double x) {
      sum += x * (pulls_[first + row] - curvatures_[first + row] * mean_changes_[row]);
    });
    return sum;
  }

  void move(Index j, double change) override {
    const auto [column, first] = coordinates_[j];
    ops_.add_weighted_column(column, change, &curvatures_[first], &pulls_[first]);
    if (is_coupled_)
      ops_.add_weighted_column(column, change, &shares_[first], mean_changes_.data());
  }

  void clear() override {
    std::ranges::fill(pulls_, 0);
    std::ranges::fill(mean_changes_, 0);
  }

  double reach(Index j) const override { return largest_entry(coordinates_[j].column); }

  double cost(Index j) const override {
    const Row<float>& column = coordinates_[j].column;
    return (column.columns ? kEntryCost : kDenseEntryCost) * column.size;
  }

 private:
  // A multiply-add by index, and one along a dense column, in those of a matrix product.
  static constexpr double kEntryCost = 12, kDenseEntryCost = 5;

  struct Coordinate {
    Row<float> column;
    Index first;  // where its output starts in the arrays below
  };

  const simd::RowOps& ops_ = simd::ops().rows;
  const ModelShape shape_;
  const Index rows_;
  const bool is_coupled_;
  std::vector<Coordinate> coordinates_;
  Vector curvatures_;    // [output][row]: h
  Vector pulls_;         // h times the change in the score
  Vector shares_;        // h / cost
  Vector diagonals_;     // h - h^2 / cost
  Vector mean_changes_;  // [row]: the changes in its scores, weighted by those shares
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

std::unique_ptr<QuadraticModel> make_dense_model(LossSum& data, Indices set) {
  const Index side = data.shape.size();
  Vector upper(side * side);
  data.add_hessian(upper);
  return std::make_unique<DenseModel>(upper, side, set, Vector{});
}

std::unique_ptr<QuadraticModel> make_probed_model(LossSum& data, Indices set, Team& team) {
  const Index size = std::ssize(set);
  Vector hessian(size * size), unit(data.shape.size()), product(unit.size());
  for (Index i = 0; i < size; ++i) {
    team.control().poll();
    unit[set[i]] = 1;
    data.hessian_product(unit, product);
    unit[set[i]] = 0;
    std::ranges::copy(gather(product, set), &hessian[i * size]);
  }
  return std::make_unique<DenseModel>(hessian, size, index_range(0, size), Vector{});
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
  if (data.shape.outputs == 1) {
    add_weighted_gram(data.design, set.first(side - 1), data.curvatures, upper, team);
  } else {
    // Softmax's is no one Gram matrix. Each of its rows is the product with a unit vector.
    ColumnModel products(data, columns, set);
    for (Index i = 0; i < size; ++i) {
      team.control().poll();
      products.clear();
      products.move(i, 1);
      upper[i * side + i] = products.curvature(i);
      for (Index j = i + 1; j < size; ++j) upper[i * side + j] = products.bend(j);
    }
  }
  for (const Index j : set)
    reaches.push_back(largest_entry(columns[data.shape.feature_and_output(j).first]));
  return std::make_unique<DenseModel>(upper, side, index_range(0, size), reaches);
}

}  // namespace pylinclf
