#include "passes.hpp"

#include <cmath>
#include <utility>

#include "../core/checks.hpp"
#include "../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// A gap of this many values keeps tasks off each other's cache lines.
constexpr Index kLine = kCacheLine / sizeof(double);

// Sums that tasks keep apart, and that are then added up in task order. The first task works in
// the result itself.
class PartialSums {
 public:
  PartialSums(std::span<double> total, Index tasks)
      : total_(total),
        stride_(round_up(std::ssize(total) + kLine, kLine)),
        others_((tasks - 1) * stride_) {}

  std::span<double> of(Index task) {
    return task == 0 ? total_ : std::span(others_).subspan((task - 1) * stride_, total_.size());
  }

  void add_up() {
    for (Index task = 1; task <= std::ssize(others_) / stride_; ++task) {
      simd::add_scaled(1, of(task), total_);
    }
  }

 private:
  const std::span<double> total_;
  const Index stride_;
  Vector others_;
};

void add_squared_block(RowBlock rows, ModelShape shape, const double* coef,
                       std::span<double> model) {
  std::vector<Row<double>> squared(rows.begin(), rows.end());
  Index entries = 0;
  for (const Row<double>& row : rows) entries += row.size;
  const Buffer<double> squares(entries);
  double* next = squares.data();
  for (Row<double>& row : squared) {
    const double* values = std::exchange(row.values, next);
    next = std::transform(values, values + row.size, next, [](double x) { return x * x; });
  }
  add_block(squared, shape, coef, model);
}

}  // namespace

void block_scores(RowBlock rows, ModelShape shape, Values model, double* scores) {
  simd::ops().rows.scores(rows.data(), rows.size(), model.data(), shape.outputs, scores);
  if (!shape.has_intercept) return;
  for (Index output = 0; output < shape.outputs; ++output) {
    const double intercept = model[shape.weight_count() + output];
    for (size_t i = 0; i < rows.size(); ++i) scores[i * shape.outputs + output] += intercept;
  }
}

void add_block(RowBlock rows, ModelShape shape, const double* coef, std::span<double> model) {
  simd::ops().rows.add_rows(rows.data(), rows.size(), coef, shape.outputs, model.data());
  if (!shape.has_intercept) return;
  for (Index output = 0; output < shape.outputs; ++output) {
    double sum = 0;
    for (size_t i = 0; i < rows.size(); ++i) sum += coef[i * shape.outputs + output];
    model[shape.weight_count() + output] += sum;
  }
}

void compute_scores(const Design& design, ModelShape shape, Values model, std::span<double> scores,
                    Team& team) {
  const double work = design.product_cost(shape.outputs);
  design.for_each_block(design.task_count(0, work), work, team,
                        [&](RowBlock rows, Index first, Index) {
                          block_scores(rows, shape, model, &scores[first * shape.outputs]);
                        });
}

void predict_scores(const Design& design, Values weights, Values intercepts,
                    std::span<double> scores, Team& team) {
  const Index outputs = std::ssize(intercepts), group = design.is_sparse() ? 1 : outputs;
  require(outputs > 0, "coef_ has the wrong shape");
  require_size(weights, outputs * design.features(), "coef_");
  require_size(scores, design.rows() * outputs, "the output");
  const double work = design.product_cost(group) * outputs / group;
  const Index tasks = design.task_count(0, work);
  Vector scratch(tasks * design.block_rows() * group);
  for (Index o = 0; o < outputs; o += group) {
    design.for_each_block(tasks, work, team, [&](RowBlock rows, Index first, Index task) {
      double* sums = &scratch[task * design.block_rows() * group];
      simd::ops().rows.scores(rows.data(), rows.size(), weights.data() + o * design.features(),
                              group, sums);
      for (Index row = first; row < first + std::ssize(rows); ++row) {
        for (Index k = o; k < o + group; ++k) scores[row * outputs + k] = *sums++ + intercepts[k];
      }
    });
  }
}

double sum_rows(const Design& design, ModelShape shape, const CoefficientSource& fill,
                std::span<double> sums, Team& team, Entries entries) {
  const double work = 2 * design.product_cost(shape.outputs);
  const Index tasks = design.task_count(shape.size(), work);
  std::ranges::fill(sums, 0);
  PartialSums partial(sums, tasks);
  // Each task's coefficients, then its total, then a gap that keeps tasks off each other's lines.
  const Index block_size = design.block_rows() * shape.outputs, stride = block_size + 2 * kLine;
  Vector scratch(tasks * stride);
  design.for_each_block(tasks, work, team, [&](RowBlock rows, Index first, Index task) {
    double* coef = &scratch[task * stride];
    coef[block_size] += fill(rows, first, coef);
    const auto add = entries == Entries::kSquared ? add_squared_block : add_block;
    add(rows, shape, coef, partial.of(task));
  });
  partial.add_up();
  double total = 0;
  for (Index task = 0; task < tasks; ++task) total += scratch[task * stride + block_size];
  return total;
}

void sum_rows(const Design& design, ModelShape shape, Values coef, std::span<double> sums,
              Team& team) {
  const auto copy = [&](RowBlock rows, Index first, double* out) {
    std::copy_n(&coef[first * shape.outputs], rows.size() * shape.outputs, out);
    return 0.0;
  };
  sum_rows(design, shape, copy, sums, team);
}

void add_weighted_gram(const Design& design, Values weights, std::span<double> upper, Team& team) {
  const Index features = design.features(), side = features + 1;
  const auto used = std::ranges::count_if(weights, [](double weight) { return weight != 0; });
  const double work = design.gram_cost() * used / std::max<Index>(design.rows(), 1);
  // Tasks share out the rows while the matrix is small, and its own rows when it is too large to
  // have many copies.
  constexpr Index kEnoughTasks = 8, kFeaturesPerBand = 96;
  const Index parts = design.task_count(side * side, work);
  const Index bands =
      std::clamp<Index>(features / kFeaturesPerBand, 1, ceil_div(kEnoughTasks, parts));
  // A wide matrix leaves the cache between batches, so it wants more rows in each.
  constexpr Index kWide = 128, kBatchRows = 48;
  const Index batch_rows = std::max(design.block_rows(), kBatchRows * (features > kWide ? 2 : 1));
  PartialSums partial(upper, parts);

  team.run(parts * bands, work, [&](Index task) {
    const Index part = task / bands, band = task % bands;
    // Bands of equal area in the triangle.
    const auto edge = [&](Index k) -> Index {
      return features - features * std::sqrt(1 - static_cast<double>(k) / bands);
    };
    const std::span<double> sums = partial.of(part);
    Design::Stage stage;
    std::vector<Index> batch;
    Vector batch_weights, scratch(batch_rows * simd::kOuterBand), last_column(side);
    const Index end = design.rows() * (part + 1) / parts;
    for (Index row = design.rows() * part / parts; row < end;) {
      team.control().poll();
      batch.resize(batch_rows);
      batch_weights.resize(batch_rows);
      Index count = 0;
      for (; row < end && count < batch_rows; ++row) {
        batch[count] = row;
        batch_weights[count] = weights[row];
        count += weights[row] != 0;
      }
      const RowBlock rows = design.load(Indices(batch).first(count), stage);
      if (band == 0) add_block(rows, design.shape(1, true), batch_weights.data(), last_column);
      simd::ops().rows.add_outer(rows.data(), count, batch_weights.data(), edge(band),
                                 edge(band + 1), sums.data(), side, scratch.data());
    }
    if (band > 0) return;
    for (Index feature = 0; feature < side; ++feature) {
      sums[feature * side + features] += last_column[feature];
    }
  });
  partial.add_up();
}

Vector squared_row_norms(const Design& design, Team& team) {
  Vector norms(design.rows());
  const double work = design.product_cost(1);
  design.for_each_block(design.task_count(0, work), work, team,
                        [&](RowBlock rows, Index first, Index) {
                          for (const Row<double>& row : rows) {
                            norms[first++] = simd::ops().rows.dot(row.values, row.values, row.size);
                          }
                        });
  return norms;
}

void weighted_sums(const Design& design, Values coef, Index outputs, std::span<double> table,
                   Team& team) {
  require(outputs > 0, "coef has the wrong shape");
  const ModelShape shape = design.shape(outputs, true);
  require_size(coef, design.rows() * outputs, "coef");
  require_size(table, shape.size(), "the output");
  Vector sums(shape.size());
  sum_rows(design, shape, coef, sums, team);
  model_to_table(shape, sums, table);
}

void weighted_gram(const Design& design, Values weights, std::span<double> upper, Team& team) {
  const Index side = design.features() + 1;
  require_size(weights, design.rows(), "weights");
  require_size(upper, side * side, "the output");
  add_weighted_gram(design, weights, upper, team);
  for (Index i = 0; i < side; ++i) std::fill_n(&upper[i * side], i, 0);
}

}  // namespace pylinclf
