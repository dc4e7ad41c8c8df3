#include "duels.hpp"

#include "../../design/passes.hpp"
#include "../../gram/clusters.hpp"

namespace pylinclf {
namespace {

// Duels must pay even if a row takes this many favourites. Nearly all are settled by the third.
constexpr double kUsualFavourites = 1.5;
constexpr int kMostFavourites = 3;
// Adding a kernel value to the sum of one output, in multiply-adds.
constexpr double kCostOfOutput = 3;

// For each new row, the class whose support vectors have the nearest mean.
std::vector<Index> nearest_classes(const Comparison& points, PairwiseModel model, Team& team) {
  const Design design(points.left, {});
  const ModelShape shape = design.shape(model.classes(), true);
  Vector nearness(shape.size());  // x . mean - |mean|^2 / 2, as a linear model
  team.run(shape.outputs, kStreamingCost * stored_entries(points.right), [&](Index label) {
    const Index begin = std::reduce(&model.class_sizes[0], &model.class_sizes[label]);
    const std::vector<Index> sample = spread_indices(model.class_sizes[label], kSampleRows);
    Vector mean(shape.features);
    for (const Index j : sample) {
      for_each_entry(points.right, model.support[begin + j],
                     [&](Index col, double value) { mean[col] += value; });
    }
    double squares = sample.empty() ? kInfinity : 0;
    for (Index col = 0; col < shape.features; ++col) {
      if (mean[col] == 0) continue;
      squares += std::pow(nearness[shape.index(col, label)] = mean[col] / sample.size(), 2);
    }
    nearness[shape.index(shape.features, label)] = -squares / 2;
  });

  std::vector<Index> nearest(design.rows());
  const double work = design.product_cost(shape.outputs);
  design.for_each_block(
      design.task_count(0, work), work, team, [&](RowBlock rows, Index first, Index) {
        Vector scores(rows.size() * shape.outputs);
        block_scores(rows, shape, nearness, scores.data());
        for (Index i = 0; i < std::ssize(rows); ++i) {
          const Values own = Values(scores).subspan(i * shape.outputs, shape.outputs);
          nearest[first + i] = std::ranges::max_element(own) - own.begin();
        }
      });
  return nearest;
}

class Duels {
 public:
  Duels(const CheapDecisions& decisions, PairwiseModel model)
      : decisions_(decisions),
        model_(model),
        others_(model.classes() - 1),
        packing_cost_(kPackingCost * (decisions.gram.cost() + kScalarCost)),
        starts_{0},
        opponents_(model.classes()) {
    for (Index own = 0; own < model.classes(); ++own) {
      starts_.push_back(starts_[own] + model.class_sizes[own]);
      for (Index j = starts_[own]; j < starts_[own + 1]; ++j) {
        for (Index k = 0; k < others_; ++k)
          opponents_[rival_in(k, own)] += model.coef[j * others_ + k] != 0;
      }
    }
  }

  bool pay(Index favourite, Index rows) const {
    const auto value_cost = [&](Index outputs) {
      return decisions_.gram.cost() + kCostOfOutput * outputs;
    };
    const Index own = model_.class_sizes[favourite], group = rivals_at_once(favourite);
    const double per_row = own * value_cost(others_) + opponents_[favourite] * value_cost(group) +
                           (1 + ceil_div(others_, group)) * packing_cost_;
    return kUsualFavourites * (rows * per_row + (own + opponents_[favourite]) * packing_cost_) <
           rows * value_cost(others_) * model_.support.size();
  }

  // Returns each row's next favourite: the same if it has won, and kNone if a duel is too close.
  std::vector<Index> fight(Index favourite, Indices rows) const {
    const Vector sums = sums_of(favourite, rows);
    std::vector<Index> next(rows.size());
    for (Index i = 0; i < std::ssize(rows); ++i) {
      const auto error = decisions_.errors_in(rows[i]);
      bool is_sure = true;
      double worst_lead = 0;
      next[i] = kNone;
      for (Index k = 0; k < others_; ++k) {
        const Index pair = model_.pair_number(favourite, k);
        const double decision = sums[i * others_ + k] + model_.intercepts[pair];
        const double lead = k < favourite ? -decision : decision;
        is_sure &= lead > error(pair) && lead < kInfinity;
        if (lead < worst_lead) {
          worst_lead = lead;
          next[i] = rival_in(k, favourite);
        }
      }
      if (is_sure) next[i] = favourite;
    }
    return next;
  }

 private:
  // Each product packs the rows again, and each of its outputs meets all its kernel values. This
  // many rivals in one product make the two costs equal.
  Index rivals_at_once(Index favourite) const {
    const double per_rival = (opponents_[favourite] + 1.0) / others_;
    return std::clamp<double>(std::sqrt(packing_cost_ / (kCostOfOutput * per_rival)), 1, others_);
  }

  // [row][column of the favourite's coefficients], without the intercepts.
  Vector sums_of(Index favourite, Indices rows) const {
    const Index size = model_.class_sizes[favourite], group = rivals_at_once(favourite);
    Vector sums(rows.size() * others_);
    decisions_.gram.product(rows, model_.support.subspan(starts_[favourite], size),
                            model_.coef.subspan(starts_[favourite] * others_, size * others_),
                            others_, decisions_.accuracy, sums);
    for (Index first = 0; first < others_; first += group) {
      const Index outputs = std::min(group, others_ - first);
      const Index begin = starts_[rival_in(first, favourite)];
      const Index end = starts_[rival_in(first + outputs - 1, favourite) + 1];
      std::vector<Index> cols(end - begin);
      Vector coef(cols.size() * outputs), of_group(rows.size() * outputs);
      Index count = 0;
      for (Index k = 0; k < outputs; ++k) {
        const Index rival = rival_in(first + k, favourite),
                    column = column_against(favourite, rival);
        // A zero is written too, and then overwritten: a branch would often be mispredicted.
        for (Index j = starts_[rival]; j < starts_[rival + 1]; ++j) {
          cols[count] = model_.support[j];
          coef[count * outputs + k] = model_.coef[j * others_ + column];
          count += coef[count * outputs + k] != 0;
        }
      }
      cols.resize(count);
      coef.resize(count * outputs);
      decisions_.gram.product(rows, cols, coef, outputs, decisions_.accuracy, of_group);
      for (Index i = 0; i < std::ssize(rows); ++i) {
        for (Index k = 0; k < outputs; ++k)
          sums[i * others_ + first + k] += of_group[i * outputs + k];
      }
    }
    return sums;
  }

  const CheapDecisions& decisions_;
  const PairwiseModel model_;
  const Index others_;
  const double packing_cost_;  // of one point, for one product
  std::vector<Index> starts_;  // of each class's support vectors
  // For each class, how many support vectors of the others have a coefficient against it.
  std::vector<Index> opponents_;
};

}  // namespace

void settle_by_duels(const Expression& expression, const CheapDecisions& decisions,
                     PairwiseModel model, std::span<Index> winners, Team& team) {
  const Index classes = model.classes(), count = std::ssize(winners);
  if (classes == 2 || expression.comparisons().empty()) return;
  const Comparison& points = expression.comparison(0);
  if (points.right.cols > kSpareCopyBytes / Index{sizeof(double)} / classes) return;
  const Duels duels(decisions, model);
  const auto pays_for_its_share = [&](Index label) { return duels.pay(label, count / classes); };
  if (2 * std::ranges::count_if(index_range(0, classes), pays_for_its_share) < classes) return;

  std::vector<Index> rows = index_range(0, count),
                     favourites = nearest_classes(points, model, team);
  const Index batch = std::max<Index>(kPartialSumBytes / sizeof(double) / classes / team.size(), 1);
  for (int round = 0; round < kMostFavourites; ++round) {
    const Grouping fans(gather(favourites, rows), classes);
    const double work = decisions.gram.cost() * rows.size() * model.support.size();
    team.run(classes, work, [&](Index favourite) {
      const std::vector<Index> all = gather(rows, fans.members(favourite));
      const bool pays = duels.pay(favourite, std::ssize(all));
      for (Index start = 0; start < std::ssize(all); start += batch) {
        const Indices part = slice(Indices(all), start, batch);
        const auto next = pays ? duels.fight(favourite, part) : std::vector(part.size(), kNone);
        for (Index i = 0; i < std::ssize(part); ++i) {
          if (next[i] == favourite) winners[part[i]] = favourite;
          favourites[part[i]] = next[i] == favourite ? kNone : next[i];
        }
      }
    });
    std::erase_if(rows, [&](Index row) { return favourites[row] == kNone; });
  }
}

}  // namespace pylinclf
