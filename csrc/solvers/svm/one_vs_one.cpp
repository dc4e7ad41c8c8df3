#include "one_vs_one.hpp"

#include <cmath>

#include "../../gram/cached_gram.hpp"
#include "../../simd/finite.hpp"
#include "../intercept_interval.hpp"
#include "linear_gram.hpp"
#include "smo.hpp"

namespace pylinclf {
namespace {

// A hard margin under this share of the data's radius counts as none.
constexpr double kSmallestMargin = 1e-6;
// That radius need only be right within a small factor.
constexpr Index kCentreSample = 64;
// A start that is this close to a bound has missed it by rounding.
constexpr double kNearBound = 4 * kEpsilon;
// Rows whose decisions one task updates: they stay in its cache.
constexpr Index kDecisionRows = 96;

struct ClassPair {
  Index first, second, number;
};

struct PairScratch {
  SmoScratch smo;
  Buffer<std::byte> cache;
};

// The largest distance in feature space from the centre of a sample of the rows.
double feature_radius(Gram& gram, Index size) {
  const std::vector<Index> all = index_range(0, size), sample = spread_indices(size, kCentreSample);
  Vector towards_centre(size);
  gram.product(all, sample, Vector(sample.size(), 1.0 / sample.size()), 1, Precision::kDouble,
               towards_centre);
  double centre = 0, largest = 0;
  for (const Index i : sample) centre += towards_centre[i] / sample.size();
  const Vector diagonal = gram.diagonal(all);
  for (const Index i : all)
    largest = std::max(largest, diagonal[i] - 2 * towards_centre[i] + centre);
  return std::sqrt(largest);
}

// Clips a start to the box, and trims its heavier class until the sum is zero.
void make_feasible(BoxQp& qp) {
  double positive = 0, negative = 0;
  for (Index i = 0; i < qp.size(); ++i) {
    const double wanted = qp.beta[i];
    const double bound = wanted > 0 ? qp.upper[i] : qp.lower[i];
    qp.beta[i] = std::abs(wanted) < (1 - kNearBound) * std::abs(bound) ? wanted : bound;
    (qp.beta[i] > 0 ? positive : negative) += std::abs(qp.beta[i]);
  }
  double excess = positive - negative;
  const double rounding = kEpsilon * (positive + negative);
  // Free variables are trimmed first, so that those on a bound stay there if they can.
  for (const bool free_only : {true, false}) {
    for (Index i = 0; i < qp.size(); ++i) {
      if (std::abs(excess) <= rounding) return;
      if (qp.beta[i] * excess <= 0 || (free_only && !qp.is_free(i))) continue;
      const double cut = excess > 0 ? std::min(excess, qp.beta[i]) : std::max(excess, qp.beta[i]);
      qp.beta[i] -= cut;
      excess -= cut;
    }
  }
}

// At the optimum the free variables share one gradient, which is the intercept. But a variable just
// short of its bound also counts as free. So if the primal objective is flat over an interval of
// intercepts, the middle of that is used instead.
double find_intercept(const BoxQp& qp, double violation) {
  std::vector<Kink> kinks(qp.size());
  Violation extremes;
  double free_sum = 0;
  Index free_count = 0;
  for (Index i = 0; i < qp.size(); ++i) {
    const double gradient = qp.gradient[i];
    kinks[i] = {gradient, qp.lower[i] + qp.upper[i]};
    extremes.include(
        {qp.may_rise(i) ? gradient : -kInfinity, qp.may_fall(i) ? gradient : kInfinity});
    free_sum += qp.is_free(i) * gradient;
    free_count += qp.is_free(i);
  }
  if (free_count == 0) return extremes.middle();
  const std::optional<Interval> flat = flat_interval(std::move(kinks));
  return flat && flat->width() > violation ? flat->middle() : free_sum / free_count;
}

// Primal minus dual, at its worst within the gradient's errors. It also covers the error of the
// objective that is reported.
double duality_gap(const BoxQp& qp, const GradientAudit& audit, double intercept,
                   double squared_norm) {
  double gap = audit.objective_error(), worst_shortfall = 0;
  for (Index i = 0; i < qp.size(); ++i) {
    const double bound = qp.upper[i] - qp.lower[i], alpha = std::abs(qp.beta[i]);
    const double shortfall = qp.linear[i] * (qp.gradient[i] - intercept);  // 1 - y f(x)
    const double most = std::max(shortfall + audit.error(i), 0.0);
    if (bound == kInfinity) {
      worst_shortfall = std::max(worst_shortfall, most);
      gap += alpha * (audit.error(i) - shortfall);
    } else {
      gap += std::max((bound - alpha) * most, alpha * (audit.error(i) - shortfall));
    }
  }
  // With a hard margin, w is scaled up until the primal point is feasible.
  if (worst_shortfall >= 1) return kInfinity;
  return std::max(gap + squared_norm * (1 / std::pow(1 - worst_shortfall, 2) - 1) / 2, 0.0);
}

class PairTrainer {
 public:
  PairTrainer(Gram& gram, const SvmProblem& problem, SvmSolution solution, Team& team)
      : gram_(gram),
        problem_(problem),
        solution_(solution),
        team_(team),
        by_class_(problem.classes) {
    for (Index row = 0; row < std::ssize(problem.labels); ++row) {
      if (problem.bounds[row] > 0) {
        by_class_[problem.labels[row]].push_back(row);
      } else {
        // A start may have coefficients for a row that is dropped now.
        std::fill_n(&solution.coef[row * (problem.classes - 1)], problem.classes - 1, 0);
      }
    }
  }

  Index size(ClassPair pair) const {
    return by_class_[pair.first].size() + by_class_[pair.second].size();
  }

  void train(ClassPair pair, Index cache_bytes, PairScratch& scratch) const {
    if (by_class_[pair.first].empty() || by_class_[pair.second].empty()) return concede(pair);
    std::vector<Index> members(size(pair));
    std::ranges::merge(by_class_[pair.first], by_class_[pair.second], members.begin());
    BoxQp qp = starting_problem(pair, members);
    SubsetGram subset(gram_, members);
    const auto gram = make_cached_gram(subset, cache_bytes, scratch.cache, team_);

    SmoOptions options{.shrinking = problem_.shrinking};
    if (problem_.bounds[members[0]] == kInfinity) {
      // Any feasible alpha bounds the margin by 2 sqrt(alpha' Q alpha) / sum(alpha).
      options.unbounded_ratio = std::max(kSmallestMargin * feature_radius(*gram, qp.size()) / 2,
                                         std::numeric_limits<double>::min());
    }
    Smo smo(qp, *gram, options, scratch.smo, team_);
    for (Index step = 0; step < std::ssize(problem_.scales); ++step) {
      if (step > 0) smo.scale_bounds(problem_.scales[step] / problem_.scales[step - 1]);
      Monitor monitor(problem_.rule, team_.control());
      const StopReason reason = smo.solve(monitor);

      const Index slot = step * pair_count(problem_.classes) + pair.number;
      const double violation = std::max(smo.violation(), 0.0);
      const double intercept = find_intercept(qp, violation);
      const double squared_norm = 2 * (simd::dot(qp.beta, qp.linear) - smo.objective());
      solution_.intercepts[slot] = intercept;
      solution_.margins[slot] = 2 / std::sqrt(std::max(squared_norm, 0.0));
      const double gap = duality_gap(qp, smo.audit(), intercept, squared_norm);
      solution_.reports[slot] = monitor.finish(reason, smo.objective(), gap, violation);
      for (Index k = 0; k < qp.size(); ++k) coef(step, pair, members[k]) = qp.beta[k];
    }
  }

 private:
  double& coef(Index step, ClassPair pair, Index row) const {
    const Index column = problem_.labels[row] == pair.first ? pair.second - 1 : pair.first;
    return solution_.coef[(step * problem_.labels.size() + row) * (problem_.classes - 1) + column];
  }

  BoxQp starting_problem(ClassPair pair, Indices members) const {
    BoxQp qp;
    for (const Index row : members) {
      const bool positive = problem_.labels[row] == pair.first;
      const double bound = problem_.bounds[row] * problem_.scales[0];
      qp.linear.push_back(positive ? 1 : -1);
      qp.lower.push_back(positive ? 0 : -bound);
      qp.upper.push_back(positive ? bound : 0);
      qp.beta.push_back(coef(0, pair, row));
    }
    make_feasible(qp);
    return qp;
  }

  // A class with no weight loses everywhere: w = 0, and b alone meets the other's margin.
  void concede(ClassPair pair) const {
    for (Index step = 0; step < std::ssize(problem_.scales); ++step) {
      const Index slot = step * pair_count(problem_.classes) + pair.number;
      solution_.intercepts[slot] = by_class_[pair.first].empty() ? -1 : 1;
      solution_.margins[slot] = kInfinity;
      solution_.reports[slot] =
          Monitor(problem_.rule, team_.control()).finish(StopReason::kConverged, 0, 0, 0);
      for (const Index label : {pair.first, pair.second}) {
        for (const Index row : by_class_[label]) coef(step, pair, row) = 0;
      }
    }
  }

  Gram& gram_;
  const SvmProblem& problem_;
  const SvmSolution solution_;
  Team& team_;
  std::vector<std::vector<Index>> by_class_;
};

void check_arguments(const SvmProblem& problem, SvmSolution solution, Index rows) {
  const Index pairs = checked_pair_count(problem.classes), steps = std::ssize(problem.scales);
  require_size(problem.labels, rows, "labels");
  require_indices(problem.labels, problem.classes, "labels");
  require_size(problem.bounds, rows, "bounds");
  require(std::ranges::all_of(problem.bounds, [](double bound) { return bound >= 0; }),
          "bounds must not be negative");
  require_finite(problem.scales, steps, "scales");
  require(steps > 0 && std::ranges::min(problem.scales) > 0, "scales must be positive");
  require(problem.rule.tol > 0 && problem.cache_bytes >= 0,
          "tol and the cache size must be positive");

  const Index start_size = rows * (problem.classes - 1);
  require_size(solution.coef, steps * start_size, "coef");
  require_finite(solution.coef.first(start_size), start_size, "start");
  require_size(solution.intercepts, steps * pairs, "intercepts");
  require_size(solution.margins, steps * pairs, "margins");
  require_size(solution.reports, steps * pairs, "reports");
}

}  // namespace

void train_svm(TiledGram& gram, const SvmProblem& problem, SvmSolution solution, Team& team,
               const Matrix* linear_rows) {
  require(!linear_rows || linear_rows->rows == gram.size(),
          "the rows do not match the kernel matrix");
  // X (X' coef) passes through a whole weight vector, which hashed features make too long.
  if (linear_rows && linear_rows->cols <= stored_entries(*linear_rows)) {
    const Design design(*linear_rows, {});
    LinearGram linear(gram, design, team);
    return train_one_vs_one(linear, problem, solution, team);
  }
  gram.try_single_precision();
  train_one_vs_one(gram, problem, solution, team);
}

void train_one_vs_one(Gram& gram, const SvmProblem& problem, SvmSolution solution, Team& team) {
  check_arguments(problem, solution, gram.size());
  KnownDiagonalGram shared(gram);
  const PairTrainer trainer(shared, problem, solution, team);
  std::vector<ClassPair> pairs;
  for (Index first = 0; first < problem.classes; ++first) {
    for (Index second = first + 1; second < problem.classes; ++second) {
      pairs.push_back({first, second, std::ssize(pairs)});
    }
  }
  // The largest go first, so that the last to finish is a small one.
  std::ranges::stable_sort(pairs, std::greater{},
                           [&](ClassPair pair) { return trainer.size(pair); });
  team.control().expect_subproblems(pairs.size() * problem.scales.size());

  // The pairs that run at once split the cache. Beyond two pairs, their working sets count against
  // it too.
  const Index largest = trainer.size(pairs[0]);
  const Index block_bytes = std::max<Index>(Smo::block_bytes(largest), 1);
  const Index at_once = std::min(
      {Index{team.size()}, std::ssize(pairs), 2 + problem.cache_bytes / (2 * block_bytes)});
  const Index cache_bytes =
      (problem.cache_bytes - std::max<Index>(at_once - 2, 0) * block_bytes) / at_once;
  std::atomic<Index> next = 0;
  team.run(at_once, (gram.cost() + kScalarCost) * largest * largest * pairs.size(), [&](Index) {
    PairScratch scratch;
    for (Index k; (k = next++) < std::ssize(pairs);) trainer.train(pairs[k], cache_bytes, scratch);
  });
}

void add_pair_decisions(TiledGram& gram, Indices rows, Indices support, Indices class_sizes,
                        Values coef, std::span<double> decisions, Team& team) {
  const Index classes = std::ssize(class_sizes), others = classes - 1;
  const Index pairs = checked_pair_count(classes);
  require_indices(support, gram.cols(), "support_");
  require_indices(class_sizes, std::ssize(support) + 1, "n_support_");
  require(std::accumulate(class_sizes.begin(), class_sizes.end(), Index{0}) == std::ssize(support),
          "n_support_ does not add up to the number of support vectors");
  require_finite(coef, std::ssize(support) * others, "dual_coef_");
  require_size(decisions, std::ssize(rows) * pairs, "the output");

  const auto pair_number = [&](Index first, Index second) {
    return pairs - pair_count(classes - first) + second - first - 1;
  };
  if (classes == 2) return gram.product(rows, support, coef, 1, Precision::kDouble, decisions);
  Vector sums;
  for (Index own = 0, begin = 0; own < classes; begin += class_sizes[own++]) {
    sums.assign(rows.size() * others, 0);
    gram.product(rows, support.subspan(begin, class_sizes[own]),
                 coef.subspan(begin * others, class_sizes[own] * others), others,
                 Precision::kDouble, sums);
    team.run_ranges(
        std::ssize(rows), kDecisionRows, kGatherCost * sums.size(), [&](Index first, Index last) {
          for (Index i = first; i < last; ++i) {
            for (Index k = 0; k < others; ++k) {
              const Index pair = k < own ? pair_number(k, own) : pair_number(own, k + 1);
              decisions[i * pairs + pair] += sums[i * others + k];
            }
          }
        });
  }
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
