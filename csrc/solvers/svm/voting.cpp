#include "voting.hpp"

#include "../../core/route.hpp"
#include "../../gram/clustered_gram.hpp"
#include "../../simd/finite.hpp"
#include "duels.hpp"

namespace pylinclf {
namespace {

// Decisions have a margin of 1. With a larger error, too many rows would be computed twice.
constexpr double kUsefulError = 1;

Index checked_pairs_of(const TiledGram& gram, PairwiseModel model) {
  const Index classes = model.classes(), pairs = checked_pair_count(classes);
  const Index count = std::ssize(model.support);
  require_indices(model.support, gram.cols(), "support_");
  require_indices(model.class_sizes, count + 1, "n_support_");
  require(std::accumulate(model.class_sizes.begin(), model.class_sizes.end(), Index{0}) == count,
          "n_support_ does not add up to the number of support vectors");
  require_finite(model.coef, count * (classes - 1), "dual_coef_");
  require_size(model.intercepts, pairs, "intercept_");
  return pairs;
}

double largest_total(PairwiseModel model) {
  return std::ranges::max(model.weighted_totals([](Index) { return 1.0; }));
}

// decisions[row][pair] += the sums over the support vectors
void add_sums(Gram& gram, Indices rows, PairwiseModel model, Accuracy accuracy,
              std::span<double> decisions, Team& team) {
  const Index classes = model.classes(), others = classes - 1, pairs = pair_count(classes);
  if (classes == 2) return gram.product(rows, model.support, model.coef, 1, accuracy, decisions);
  Vector sums;
  std::vector<Index> pair_of(others);
  for (Index own = 0, begin = 0; own < classes; begin += model.class_sizes[own++]) {
    const Index size = model.class_sizes[own];
    sums.assign(rows.size() * others, 0);
    gram.product(rows, model.support.subspan(begin, size),
                 model.coef.subspan(begin * others, size * others), others, accuracy, sums);
    for (Index k = 0; k < others; ++k) pair_of[k] = model.pair_number(own, k);
    team.run_ranges(std::ssize(rows), kTaskRows, kGatherCost * sums.size(),
                    [&](Index first, Index last) {
                      for (Index i = first; i < last; ++i) {
                        for (Index k = 0; k < others; ++k)
                          decisions[i * pairs + pair_of[k]] += sums[i * others + k];
                      }
                    });
  }
}

// In float32 if that is accurate enough, and otherwise in float64 on near clusters alone.
std::optional<CheapDecisions> cheap_decisions(TiledGram& gram, ClusteredGram& clustered,
                                              PairwiseModel model, double negligible) {
  const Index rows = gram.expression().rows();
  if (const auto of_cols = gram.try_single_predictions(); !of_cols.empty()) {
    DecisionErrors errors(model, of_cols, clustered.product_rounding());
    if (errors.largest(of_cols[of_cols.size() / 2]) <= kUsefulError) {
      return {{clustered,
               {Precision::kSingle, negligible},
               std::move(errors),
               gram.rounding_bounds(index_range(0, rows))}};
    }
  }
  if (!clustered.skips_values()) return {};
  const RoundingBound of_decay{1, 0};  // only a kernel that decays from 1 has clusters
  return {{clustered,
           {Precision::kDouble, negligible},
           {model, std::vector(gram.cols(), of_decay), negligible},
           std::vector(rows, of_decay)}};
}

// The class whose sure votes exceed all that any other could get, or -1.
Index clear_winner(const double* sums, Values intercepts, auto error, std::span<Index> sure,
                   std::span<Index> possible) {
  const Index classes = std::ssize(sure);
  std::ranges::fill(sure, 0);
  std::ranges::fill(possible, classes - 1);
  for (Index first = 0, pair = 0; first < classes; ++first) {
    for (Index second = first + 1; second < classes; ++second, ++pair) {
      const double decision = sums[pair] + intercepts[pair];
      if (!std::isfinite(decision)) return -1;
      const bool wins = decision > error(pair), loses = decision < -error(pair);
      sure[first] += wins;
      possible[second] -= wins;
      sure[second] += loses;
      possible[first] -= loses;
    }
  }
  const Index best = std::ranges::max_element(sure) - sure.begin();
  possible[best] = -1;
  return sure[best] > std::ranges::max(possible) ? best : -1;
}

}  // namespace

void pair_decisions(TiledGram& gram, Indices rows, PairwiseModel model, std::span<double> decisions,
                    Team& team) {
  const Index pairs = checked_pairs_of(gram, model);
  require_indices(rows, gram.expression().rows(), "rows");
  require_size(decisions, std::ssize(rows) * pairs, "the output");
  // Finding clusters is a pass over all the Gram's rows.
  const bool may_skip =
      Clusters::may_pay(gram.expression()) && 2 * std::ssize(rows) > gram.expression().rows();
  const double negligible = may_skip ? lost_beside(model.intercepts, largest_total(model)) : 0;
  ClusteredGram clustered(gram, negligible, team);
  std::ranges::fill(decisions, 0);
  add_sums(clustered, rows, model, {Precision::kDouble, negligible}, decisions, team);
  for (Index i = 0; i < std::ssize(rows); ++i) {
    for (Index pair = 0; pair < pairs; ++pair)
      decisions[i * pairs + pair] += model.intercepts[pair];
  }
}

bool clear_winners(TiledGram& gram, PairwiseModel model, std::span<Index> winners, Team& team) {
  const Index pairs = checked_pairs_of(gram, model), classes = model.classes();
  require_size(winners, gram.expression().rows(), "the output");
  if (!is_chosen("rounded_votes")) return false;
  const double negligible = std::min(kNegligibleInSingle, kUsefulError / 2 / largest_total(model));
  ClusteredGram clustered(gram, negligible, team);
  const auto cheap = cheap_decisions(gram, clustered, model, negligible);
  if (!cheap) return false;
  std::ranges::fill(winners, kNone);
  if (is_chosen("duels")) settle_by_duels(gram.expression(), *cheap, model, winners, team);

  std::vector<Index> open = index_range(0, std::ssize(winners));
  std::erase_if(open, [&](Index row) { return winners[row] != kNone; });
  // So few rows would not repay packing the support vectors twice, for float32 and for float64.
  if (std::ssize(open) < kPackingCost) return true;
  const Index batch = std::max<Index>(kPartialSumBytes / (pairs * sizeof(double)), 1);
  Vector sums;
  for (Index start = 0; start < std::ssize(open); start += batch) {
    const Indices rows = slice(Indices(open), start, batch);
    sums.assign(rows.size() * pairs, 0);
    add_sums(clustered, rows, model, cheap->accuracy, sums, team);
    team.run_ranges(std::ssize(rows), kTaskRows, kScalarCost * sums.size(),
                    [&](Index begin, Index end) {
                      std::vector<Index> sure(classes), possible(classes);
                      for (Index i = begin; i < end; ++i) {
                        winners[rows[i]] = clear_winner(&sums[i * pairs], model.intercepts,
                                                        cheap->errors_in(rows[i]), sure, possible);
                      }
                    });
  }
  return true;
}

void score_by_leaf(const Matrix& rows, const LeafModel& model, std::span<double> scores,
                   Team& team) {
  Expression expression(rows.rows, model.points.rows);
  expression.leaf(
      expression.compare(rows, model.points, simd::Overlap::kProduct, model.is_distance),
      model.formula);
  TiledGram gram(expression, team);
  const std::vector<Index> all = index_range(0, rows.rows),
                           support = index_range(0, model.points.rows);
  if (model.class_sizes.size() > 2) {
    return pair_decisions(gram, all, {support, model.class_sizes, model.coef, model.intercepts},
                          scores, team);
  }
  const Index outputs = std::ssize(model.intercepts);
  std::ranges::fill(scores, 0);
  gram.product(all, support, model.coef, outputs, Precision::kDouble, scores);
  for (const Index row : all) simd::add_scaled(1, model.intercepts, scores.subspan(row * outputs));
}

void tally_votes(Values decisions, Index classes, std::span<double> votes, std::span<double> sums) {
  const Index pairs = checked_pair_count(classes), rows = std::ssize(decisions) / pairs;
  require_size(decisions, rows * pairs, "the decisions");
  require_size(votes, rows * classes, "votes");
  require_size(sums, rows * classes, "sums");
  const double* decision = decisions.data();
  for (Index row = 0; row < std::ssize(votes); row += classes) {
    for (Index first = row; first < row + classes; ++first) {
      for (Index second = first + 1; second < row + classes; ++second, ++decision) {
        votes[first] += *decision > 0;
        votes[second] += !(*decision > 0);
        sums[first] += *decision;
        sums[second] -= *decision;
      }
    }
  }
}

}  // namespace pylinclf
