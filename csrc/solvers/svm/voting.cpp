#include "voting.hpp"

#include "../../gram/clustered_gram.hpp"
#include "../../simd/finite.hpp"

namespace pylinclf {
namespace {

// Decisions have a margin of 1. With a larger error, too many rows would be computed twice.
constexpr double kUsefulError = 1;

// The pair of a class and of one column of its coefficients.
Index pair_number(Index classes, Index own, Index column) {
  const Index first = std::min(own, column), second = column < own ? own : column + 1;
  return pair_count(classes) - pair_count(classes - first) + second - first - 1;
}

Index checked_pairs_of(const TiledGram& gram, PairwiseModel model) {
  const Index classes = std::ssize(model.class_sizes), pairs = checked_pair_count(classes);
  const Index count = std::ssize(model.support);
  require_indices(model.support, gram.cols(), "support_");
  require_indices(model.class_sizes, count + 1, "n_support_");
  require(std::accumulate(model.class_sizes.begin(), model.class_sizes.end(), Index{0}) == count,
          "n_support_ does not add up to the number of support vectors");
  require_finite(model.coef, count * (classes - 1), "dual_coef_");
  require_size(model.intercepts, pairs, "intercept_");
  return pairs;
}

// For each pair, the sum over its support vectors j of |coef| * factor(j).
Vector weighted_totals(PairwiseModel model, auto factor) {
  const Index classes = std::ssize(model.class_sizes);
  Vector totals(pair_count(classes));
  for (Index own = 0, begin = 0; own < classes; begin += model.class_sizes[own++]) {
    Vector of_class(classes - 1);
    for (Index j = begin; j < begin + model.class_sizes[own]; ++j) {
      const double weight = factor(model.support[j]);
      for (Index k = 0; k < classes - 1; ++k)
        of_class[k] += weight * std::abs(model.coef[j * (classes - 1) + k]);
    }
    for (Index k = 0; k < classes - 1; ++k) totals[pair_number(classes, own, k)] += of_class[k];
  }
  return totals;
}

double largest_total(PairwiseModel model) {
  return std::ranges::max(weighted_totals(model, [](Index) { return 1.0; }));
}

// decisions[row][pair] += the sums over the support vectors
void add_sums(Gram& gram, Indices rows, PairwiseModel model, Accuracy accuracy,
              std::span<double> decisions, Team& team) {
  const Index classes = std::ssize(model.class_sizes), others = classes - 1,
              pairs = pair_count(classes);
  if (classes == 2) return gram.product(rows, model.support, model.coef, 1, accuracy, decisions);
  Vector sums;
  std::vector<Index> pair_of(others);
  for (Index own = 0, begin = 0; own < classes; begin += model.class_sizes[own++]) {
    const Index size = model.class_sizes[own];
    sums.assign(rows.size() * others, 0);
    gram.product(rows, model.support.subspan(begin, size),
                 model.coef.subspan(begin * others, size * others), others, accuracy, sums);
    for (Index k = 0; k < others; ++k) pair_of[k] = pair_number(classes, own, k);
    team.run_ranges(std::ssize(rows), kTaskRows, kGatherCost * sums.size(),
                    [&](Index first, Index last) {
                      for (Index i = first; i < last; ++i) {
                        for (Index k = 0; k < others; ++k)
                          decisions[i * pairs + pair_of[k]] += sums[i * others + k];
                      }
                    });
  }
}

// How far the cheaper decisions can be from those of pair_decisions(). With s and r as in
// gram/rounding.hpp and e = exp(r) - 1, a term is off by at most |coef_j| s_i s_j times
// e_j + (1 + e_j) (e_i + (1 + e_i) product_rounding).
class DecisionErrors {
 public:
  // `of_cols` is empty for float64 values, which are those of a decaying kernel and so at most 1.
  DecisionErrors(PairwiseModel model, std::span<const RoundingBound> of_cols,
                 double product_rounding)
      : rounding_(product_rounding + kFloat64Error) {
    const auto bound = [&](Index j) { return of_cols.empty() ? RoundingBound{1, 0} : of_cols[j]; };
    gross_ = weighted_totals(model,
                             [&](Index j) { return bound(j).size * std::exp(bound(j).rounding); });
    excess_ = weighted_totals(
        model, [&](Index j) { return bound(j).size * std::expm1(bound(j).rounding); });
  }

  // The error of each pair's decision in one row, as a function of the pair.
  auto in_row(RoundingBound row) const {
    const double e = std::expm1(row.rounding), factor = e + (1 + e) * rounding_;
    return [=, this](Index pair) {
      return row.size * (factor * gross_[pair] + excess_[pair]) + kUnderflow;
    };
  }

  double largest(RoundingBound row) const {
    double found = 0;
    for (Index pair = 0; pair < std::ssize(gross_); ++pair)
      found = std::max(found, in_row(row)(pair));
    return found;
  }

 private:
  // Covers the rounding of the float64 decisions themselves.
  static constexpr double kFloat64Error = 1e-9;
  // A term can lose 2^-149 times its kernel value, which is at most 2^100.
  static constexpr double kUnderflow = 0x1p-20;

  const double rounding_;
  Vector gross_, excess_;
};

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
  const Index pairs = checked_pairs_of(gram, model), classes = std::ssize(model.class_sizes);
  require_size(winners, gram.expression().rows(), "the output");
  const double negligible = std::min(kNegligibleInSingle, kUsefulError / 2 / largest_total(model));
  ClusteredGram clustered(gram, negligible, team);
  const std::vector<RoundingBound> of_cols = gram.try_single_predictions();
  const DecisionErrors in_single(model, of_cols, clustered.product_rounding()),
      in_double(model, {}, negligible);
  const bool is_single =
      !of_cols.empty() && in_single.largest(of_cols[of_cols.size() / 2]) <= kUsefulError;
  if (!is_single && !clustered.skips_values()) return false;

  const Accuracy accuracy(is_single ? Precision::kSingle : Precision::kDouble, negligible);
  const Index batch = std::max<Index>(kPartialSumBytes / (pairs * sizeof(double)), 1);
  Vector sums;
  for (Index start = 0; start < std::ssize(winners); start += batch) {
    const std::vector<Index> rows =
        index_range(start, std::min(start + batch, std::ssize(winners)));
    sums.assign(rows.size() * pairs, 0);
    add_sums(clustered, rows, model, accuracy, sums, team);
    const auto of_rows =
        is_single ? gram.rounding_bounds(rows) : std::vector(rows.size(), RoundingBound{1, 0});
    team.run_ranges(std::ssize(rows), kTaskRows, kScalarCost * sums.size(),
                    [&](Index begin, Index end) {
                      std::vector<Index> sure(classes), possible(classes);
                      for (Index i = begin; i < end; ++i) {
                        const auto error = (is_single ? in_single : in_double).in_row(of_rows[i]);
                        winners[start + i] =
                            clear_winner(&sums[i * pairs], model.intercepts, error, sure, possible);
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
