#include "passes.hpp"

#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "../core/checks.hpp"
#include "../simd/dispatch.hpp"
#include "blocked_pass.hpp"
#include "row_range.hpp"

namespace pylinclf {
namespace {

// Sums that tasks keep apart, and that are then added up in task order. The first task works in
// the result itself.
class PartialSums {
 public:
  PartialSums(std::span<double> total, Index tasks)
      : total_(total),
        // A gap keeps tasks off each other's cache lines.
        stride_(round_up(std::ssize(total) + kLineValues<double>, kLineValues<double>)),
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

// Cuts rows down to some of their columns.
class ColumnPicker {
 public:
  // `places` has each column's position in `chosen`, or -1. Only sparse rows need it.
  ColumnPicker(Indices chosen, std::span<const Column> places) : chosen_(chosen), places_(places) {}

  RowBlock pick(RowBlock rows) {
    double* values = values_.reserve(rows.size() * (chosen_.size() + 1));
    Column* columns = columns_.reserve(rows.size() * (chosen_.size() + 1));
    rows_.clear();
    for (const Row<double>& row : rows) {
      Index size = 0;
      if (row.columns) {
        for_each_entry(row, [&](Index feature, double value) {
          values[size] = value;
          columns[size] = places_[feature];
          size += places_[feature] >= 0;
        });
      } else {
        for (const Index feature : chosen_) values[size++] = row.values[feature];
      }
      rows_.push_back({values, row.columns ? columns : nullptr, size});
      values += size;
      columns += size;
    }
    return rows_;
  }

 private:
  const Indices chosen_;
  const std::span<const Column> places_;
  std::vector<Row<double>> rows_;
  Buffer<double> values_;
  Buffer<Column> columns_;
};

bool suits_blocks(const Design& design, ModelShape shape) {
  return !design.is_sparse() && shape.outputs > kFewOutputs;
}

// sum_transformed() as matrix products. `sums` may be empty too.
double run_blocks(const Design& design, ModelShape shape, Values model,
                  const ScoreTransform& transform, std::span<double> sums, Team& team) {
  std::optional<WideModel<double>> wide, wide_sums;
  if (!model.empty()) wide.emplace(shape, model);
  if (wide && !shape.has_intercept) std::fill_n(wide->row(shape.features), shape.outputs, 0);
  if (!sums.empty()) wide_sums.emplace(shape.features, shape.outputs);
  double total = 0;
  BlockedPass<double>(design, shape.outputs, team)
      .run({wide ? &*wide : nullptr, wide_sums ? &*wide_sums : nullptr, nullptr, {&total, 1}},
           [&](const auto& block) {
             const auto [values, rows, width] = block.scores;
             const Index outputs = shape.outputs;
             for (Index i = 1; i < rows; ++i)
               std::memmove(values + i * outputs, values + i * width, outputs * sizeof(double));
             block.totals[0] += transform(block.first, rows, values);
             // The padding is left with stale values, whose sums nobody reads.
             for (Index i = rows - 1; i > 0; --i)
               std::memmove(values + i * width, values + i * outputs, outputs * sizeof(double));
           });
  if (!wide_sums) return total;
  if (!shape.has_intercept) std::fill_n(wide_sums->row(shape.features), shape.outputs, 0);
  wide_sums->copy_to(shape, sums);
  return total;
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
  if (suits_blocks(design, shape)) {
    const auto keep = [&](Index first, Index count, double* values) {
      std::copy_n(values, count * shape.outputs, &scores[first * shape.outputs]);
      return 0.0;
    };
    return void(run_blocks(design, shape, model, keep, {}, team));
  }
  const double work = design.product_cost(shape.outputs);
  const auto score = [&](Index first, Index count, Index, Design::Stage& stage) {
    RowRange(design, shape, first, count, stage).scores(model, &scores[first * shape.outputs]);
  };
  design.for_each_range(RowRange::best_count(design, shape), design.task_count(0, work), work, team,
                        score);
}

double sum_transformed(const Design& design, ModelShape shape, Values model,
                       const ScoreTransform& transform, std::span<double> sums, Team& team,
                       Entries entries) {
  if (entries == Entries::kAsTheyAre && suits_blocks(design, shape))
    return run_blocks(design, shape, model, transform, sums, team);
  const double work = 2 * design.product_cost(shape.outputs);
  const Index tasks = design.task_count(shape.size(), work);
  std::ranges::fill(sums, 0);
  PartialSums partial(sums, tasks);
  // Each task's coefficients, then its total, then a gap that keeps tasks off each other's lines.
  const bool is_squared = entries == Entries::kSquared;
  const Index height = is_squared ? design.block_rows() : RowRange::best_count(design, shape);
  const Index block_size = height * shape.outputs, stride = block_size + 2 * kLineValues<double>;
  Vector scratch(tasks * stride);
  const auto visit = [&](Index first, Index count, Index task, Design::Stage& stage) {
    const RowRange rows(design, shape, first, count, stage);
    double* coef = &scratch[task * stride];
    if (!model.empty()) rows.scores(model, coef);
    coef[block_size] += transform(first, count, coef);
    if (!is_squared) return rows.add_to(coef, partial.of(task));
    add_squared_block(design.load(first, first + count, stage), shape, coef, partial.of(task));
  };
  design.for_each_range(height, tasks, work, team, visit);
  partial.add_up();
  double total = 0;
  for (Index task = 0; task < tasks; ++task) total += scratch[task * stride + block_size];
  return total;
}

void sum_rows(const Design& design, ModelShape shape, Values coef, std::span<double> sums,
              Team& team) {
  const auto copy = [&](Index first, Index count, double* out) {
    std::copy_n(&coef[first * shape.outputs], count * shape.outputs, out);
    return 0.0;
  };
  sum_transformed(design, shape, {}, copy, sums, team);
}

void add_weighted_gram(const Design& design, Values weights, std::span<double> upper, Team& team) {
  add_weighted_gram(design, index_range(0, design.features()), weights, upper, team);
}

void add_weighted_gram(const Design& design, Indices chosen, Values weights,
                       std::span<double> upper, Team& team) {
  const Index features = std::ssize(chosen), side = features + 1;
  const bool has_all = features == design.features();
  const ModelShape shape{features, 1, design.is_sparse(), true};
  std::vector<Column> places(design.is_sparse() && !has_all ? design.features() : 0, -1);
  for (Index k = 0; k < features && !places.empty(); ++k) places[chosen[k]] = k;
  const auto used = std::ranges::count_if(weights, [](double weight) { return weight != 0; });
  const double kept_pairs = has_all ? 1 : std::pow(1.0 * features / design.features(), 2);
  const double work = design.gram_cost() * kept_pairs * used / std::max<Index>(design.rows(), 1);
  // Tasks share out the rows while the matrix is small, and its own rows when it is too large to
  // have many copies.
  constexpr Index kFeaturesPerBand = 96;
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
    ColumnPicker picker(chosen, places);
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
      RowBlock rows = design.load(Indices(batch).first(count), stage);
      if (!has_all) rows = picker.pick(rows);
      if (band == 0) add_block(rows, shape, batch_weights.data(), last_column);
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

// Tasks take ranges of columns, each into its own copy of the square, and share out its rows.
void row_products(const Design& design, std::span<double> upper, Team& team) {
  constexpr Index kColumns = 256;
  const auto& ops = simd::ops().float64;
  const Index width = ops.dense_panel_width, stride = padded_length<double>(kColumns);
  const Index side = design.rows(), chunks = ceil_div(design.features(), kColumns);
  require(!design.is_sparse(), "row products need dense rows");
  require_size(upper, side * side, "the output");
  const Index fitting = kPartialSumBytes / sizeof(double) / std::max<Index>(side * side, 1);
  const Index parts = std::clamp<Index>(std::min(fitting, chunks), 1, kEnoughTasks);
  const double work = design.entries() * (kStreamingCost + side / 2.0);
  PartialSums partial(upper, parts);
  team.run(parts, work, [&](Index part) {
    const Buffer<double> stage(side * stride);
    for (Index chunk = chunks * part / parts; chunk < chunks * (part + 1) / parts; ++chunk) {
      team.control().poll();
      Matrix columns = design.matrix();
      const Index first = chunk * kColumns;
      columns.cols = std::min(kColumns, design.features() - first);
      columns.values = static_cast<const char*>(columns.values) +
                       first * columns.col_stride * columns.value_bytes;
      const Values centre =
          design.centre() ? Values(design.centre() + first, columns.cols) : Values{};
      const Index depth = columns.cols;
      Design(columns, centre).copy_rows(0, side, stage.data(), stride);
      // A few rows, transposed into a panel, stay in cache while the rows above them stream past.
      const auto add_band = [&](Index left, Index right) {
        const Buffer<double> panel(depth * width), products(right * width);
        if (right - left < width) std::fill_n(panel.data(), depth * width, 0);
        ops.load_columns(
            dense_matrix<double>(&stage[left * stride], depth, right - left, 1, stride), 0, depth,
            nullptr, panel.data(), width);
        ops.matrix_product({stage.data(), stride, 1}, panel.data(), depth,
                           {products.data(), right, width, width}, false);
        for (Index i = 0; i < right; ++i) {
          double* __restrict sums = &partial.of(part)[i * side];
          for (Index j = std::max(i, left); j < right; ++j)
            sums[j] += products[i * width + j - left];
        }
      };
      team.run_ranges(side, width, parts < kEnoughTasks ? work / chunks : 0, add_band);
    }
  });
  partial.add_up();
}

void copy_columns(const Design& design, Indices features, double* out, Team& team) {
  constexpr Index kRowsAtOnce = 16;  // in a column-major X, they share cache lines
  const double work = kGatherCost * design.rows() * features.size();
  team.run_ranges(design.rows(), kRowsAtOnce, work, [&](Index begin, Index end) {
    double* next = out + begin * features.size();
    for (Index row = begin; row < end; ++row) {
      with_entries(design.matrix(), row, [&](const auto entries) {
        for (const Index f : features)
          *next++ = entries.value(f) - (design.centre() ? design.centre()[f] : 0);
      });
    }
  });
}

void thin_out(Vector& weights, double count, Random random) {
  constexpr int kThresholdRounds = 3;  // the sample's size need only be about right
  // Rows above the threshold are all kept, which frees places for the rest.
  double threshold = std::accumulate(weights.begin(), weights.end(), 0.0) / count;
  for (int round = 0; round < kThresholdRounds && threshold > 0; ++round) {
    threshold = std::transform_reduce(weights.begin(), weights.end(), 0.0, std::plus{},
                                      [=](double weight) { return std::min(weight, threshold); }) /
                count;
  }
  for (double& weight : weights) {
    if (weight < threshold) weight = random.uniform() * threshold < weight ? threshold : 0;
  }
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

void group_sums(const Design& design, Values weights, Indices starts, Indices rows,
                std::span<double> table, Team& team) {
  const ModelShape shape = design.shape(1, true);
  const Index groups = std::ssize(starts) - 1;
  require_size(weights, design.rows(), "weights");
  require_size(table, groups * shape.size(), "the output");
  require_indices(rows, design.rows(), "rows");
  require_indices(starts, std::ssize(rows) + 1, "starts");
  require(std::ranges::is_sorted(starts), "starts must rise");
  team.run(groups, design.product_cost(1) * rows.size() / (design.rows() + 1), [&](Index k) {
    const Indices members = rows.subspan(starts[k], starts[k + 1] - starts[k]);
    Design::Stage stage;
    for (Index first = 0; first < std::ssize(members); first += design.block_rows()) {
      const Indices batch = slice(members, first, design.block_rows());
      add_block(design.load(batch, stage), shape, gather(weights, batch).data(),
                table.subspan(k * shape.size(), shape.size()));
    }
  });
}

void weighted_gram(const Design& design, Values weights, std::span<double> upper, Team& team) {
  const Index side = design.features() + 1;
  require_size(weights, design.rows(), "weights");
  require_size(upper, side * side, "the output");
  add_weighted_gram(design, weights, upper, team);
  for (Index i = 0; i < side; ++i) std::fill_n(&upper[i * side], i, 0);
}

}  // namespace pylinclf
