#include "joint_loss.hpp"

#include <cmath>

#include "../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// These move one problem's `count` columns between a tile and a [row][output] array.
template <class T>
void read_columns(const T* columns, simd::Tile<T> tile, Index count, double* out) {
  if (count == 1) {
    for (Index i = 0; i < tile.rows; ++i) out[i] = columns[i * tile.width];
    return;
  }
  for (Index i = 0; i < tile.rows; ++i)
    std::copy_n(columns + i * tile.width, count, out + i * count);
}

template <class T>
void write_columns(const double* values, simd::Tile<T> tile, Index count, T* columns) {
  if (count == 1) {
    for (Index i = 0; i < tile.rows; ++i) columns[i * tile.width] = values[i];
    return;
  }
  for (Index i = 0; i < tile.rows; ++i)
    std::copy_n(values + i * count, count, columns + i * tile.width);
}

// Each problem's ||W||^2 / 2.
Vector penalties(const WideModel<double>& model, Index outputs_each) {
  Vector squares(model.outputs), sums(model.outputs / outputs_each);
  for (Index f = 0; f < model.features; ++f) {
    const double* row = model.row(f);
    for (Index o = 0; o < model.outputs; ++o) squares[o] += row[o] * row[o];
  }
  for (Index o = 0; o < model.outputs; ++o) sums[o / outputs_each] += squares[o] / 2;
  return sums;
}

}  // namespace

void JointLoss::tabulate_targets(Team& team) {
  if (problems == 1 || losses_[0]->vector_form() == simd::MarginKind::kNone) return;
  const Index rows = losses_[0]->rows(), width = WideModel<float>::width_for(problems);
  float* const table = signed_costs_.reserve(rows * width);
  team.run_ranges(rows, kTaskRows, kGatherCost * rows * width, [&](Index begin, Index end) {
    std::fill(table + begin * width, table + end * width, 0);
    for (Index p = 0; p < problems; ++p) {
      const Targets targets = losses_[p]->targets;
      for (Index i = begin; i < end; ++i) table[i * width + p] = targets.sign(i) * targets.costs[i];
    }
  });
}

template <class T>
void JointLoss::evaluate(const typename BlockedPass<T>::Block& block) const {
  const simd::Tile<T> tile = block.scores;
  if (outputs_each > 1) {
    const Targets targets = losses_[0]->targets;
    block.totals[0] +=
        simd::tile_ops<T>().softmax_slopes(tile, outputs_each, &targets.labels[block.first],
                                           &targets.costs[block.first], block.second);
    return;
  }
  if constexpr (std::is_same_v<T, float>) {
    if (signed_costs_.data()) {
      const Buffer<float> totals(tile.width);
      simd::ops().columns.margin_slopes(losses_[0]->vector_form(), tile,
                                        &signed_costs_[block.first * tile.width], block.second,
                                        totals.data());
      for (Index p = 0; p < problems; ++p) block.totals[p] += totals[p];
      return;
    }
  }
  if (block.second) std::fill_n(block.second, tile.rows * tile.width, 0);
  Vector scores(tile.rows), slopes(tile.rows), curvatures(tile.rows);
  for (Index p = 0; p < problems; ++p) {
    read_columns(tile.values + p, tile, 1, scores.data());
    block.totals[p] += losses_[p]->evaluate(block.first, tile.rows, scores.data(), slopes.data(),
                                            curvatures.data());
    write_columns(slopes.data(), tile, 1, tile.values + p);
    if (block.second) write_columns(curvatures.data(), tile, 1, block.second + p);
  }
}

template void JointLoss::evaluate<float>(const BlockedPass<float>::Block&) const;
template void JointLoss::evaluate<double>(const BlockedPass<double>::Block&) const;

std::vector<Certificate> JointLoss::certify(const Design& design, const WideModel<double>& model,
                                            bool has_intercept, Values given_slopes,
                                            Team& team) const {
  const Index cells = design.rows() * outputs_each;  // of one problem
  const Buffer<double> slopes(problems * cells);
  const auto slopes_of = [&](Index p, Index row) {
    return &slopes[p * cells + row * outputs_each];
  };
  BlockedPass<double> pass(design, outputs(), team);

  Vector losses(problems);
  pass.run({.model = &model, .totals = losses}, [&](const auto& block) {
    const simd::Tile<double> tile = block.scores;
    const Buffer<double> scores(tile.rows * outputs_each), curvatures(tile.rows * outputs_each);
    for (Index p = 0; p < problems; ++p) {
      read_columns(tile.values + p, tile, outputs_each, scores.data());
      block.totals[p] += losses_[p]->evaluate(block.first, tile.rows, scores.data(),
                                              slopes_of(p, block.first), curvatures.data());
    }
  });
  std::ranges::copy(given_slopes, slopes.data());

  const Index classes = losses_[0]->classes();
  std::vector<Vector> factors(problems, Vector(classes, 1));
  team.run(has_intercept ? problems : 0, kStreamingCost * problems * cells, [&](Index p) {
    factors[p] =
        balancing_factors(losses_[p]->class_flows(Values(slopes_of(p, 0), cells)), classes);
  });

  Vector conjugates(problems);
  const WideModel<double> correlation(design.features(), outputs());
  pass.run({.sums = &correlation, .totals = conjugates}, [&](const auto& block) {
    const simd::Tile<double> tile = block.scores;
    for (Index p = 0; p < problems; ++p) {
      double* own = slopes_of(p, block.first);
      block.totals[p] += losses_[p]->scale_to_dual(block.first, tile.rows, factors[p], own);
      write_columns(own, tile, outputs_each, tile.values + p);
    }
  });

  const Vector primal_penalties = penalties(model, outputs_each);
  const Vector dual_penalties = penalties(correlation, outputs_each);
  std::vector<Certificate> certificates;
  for (Index p = 0; p < problems; ++p) {
    certificates.push_back(
        {losses[p] + primal_penalties[p], std::max(conjugates[p] - dual_penalties[p], 0.0), 0});
  }
  Vector violations(outputs());
  for (Index f = 0; f < model.features; ++f) {
    for (Index o = 0; o < outputs(); ++o) {
      violations[o] = std::max(violations[o], std::abs(model.row(f)[o] + correlation.row(f)[o]));
    }
  }
  for (Index o = 0; o < outputs(); ++o) {
    double& largest = certificates[o / outputs_each].kkt_violation;
    largest = std::max(largest, violations[o]);
  }
  return certificates;
}

}  // namespace pylinclf
