#include "one_vs_one.hpp"

#include <cmath>

#include "../../gram/cached_gram.hpp"
#include "../../simd/finite.hpp"
#include "feasible_start.hpp"
#include "smo.hpp"

namespace pylinclf {
namespace {

// To set up a pair and report on it, for each of its rows.
constexpr double kPairCostPerRow = 100 * kScalarCost;

struct ClassPair {
  Index first, second, number;
};

struct PairScratch {
  SmoScratch smo;
  Buffer<std::byte> cache;
};

class PairTrainer {
 public:
  PairTrainer(Gram& gram, const DistinctRows& distinct, const SvmProblem& problem, SvmModel& model,
              Team& team)
      : gram_(gram),
        distinct_(distinct),
        problem_(problem),
        model_(model),
        team_(team),
        by_class_(problem.classes) {
    for (const Index row : distinct.rows()) by_class_[problem.labels[row]].push_back(row);
    // A start may have coefficients for a row that is dropped now.
    for (Index row = 0; row < std::ssize(problem.labels); ++row) {
      if (problem_.bounds[row] == 0) {
        std::fill_n(&model.coef[row * (problem.classes - 1)], problem.classes - 1, 0);
      }
    }
  }

  Index size(ClassPair pair) const {
    return by_class_[pair.first].size() + by_class_[pair.second].size();
  }

  bool has_start(ClassPair pair) const {
    return std::ranges::any_of(by_class_[pair.first],
                               [&](Index row) { return coef(0, pair, row) != 0; });
  }

  // The pair keeps its start.
  void skip(ClassPair pair) const {
    if (is_one_sided(pair)) return concede(pair);
    for (Index step = 0; step < problem_.steps(); ++step) {
      const Index slot = step * pair_count(problem_.classes) + pair.number;
      model_.intercepts[slot] = model_.squared_norms[slot] =
          step == 0 && has_start(pair) ? kNaN : 0;
      model_.reports[slot] = Monitor(problem_.rule, team_.control()).give_up();
    }
  }

  bool lacks_margin(ClassPair pair) const {
    return model_.reports[pair.number].reason == StopReason::kUnbounded;
  }

  void train(ClassPair pair, Index cache_bytes, PairScratch& scratch) const {
    if (is_one_sided(pair)) return concede(pair);
    const std::vector<Index> members = members_of(pair);
    BoxQp qp = starting_problem(pair, members);
    SubsetGram subset(gram_, members);
    const auto gram = make_cached_gram(subset, cache_bytes, scratch.cache, team_);

    SmoOptions options{.shrinking = problem_.shrinking,
                       .unit = problem_.nu ? 0.0 : 1.0,
                       .has_free_margin = problem_.nu.has_value(),
                       .is_path = problem_.steps() > 1};
    if (problem_.nu || problem_.bounds[members[0]] == kInfinity)
      options.unbounded_ratio = thinnest_margin(*gram);
    Smo smo(qp, *gram, options, scratch.smo, team_);
    for (Index step = 0; step < problem_.steps(); ++step) {
      if (step > 0)
        smo.scale_bounds(problem_.scales[step] / problem_.scales[step - 1], problem_.rule.tol);
      Monitor monitor(problem_.rule, team_.control());
      const StopReason reason = smo.solve(monitor);

      const Index slot = step * pair_count(problem_.classes) + pair.number;
      const auto [first, second] = smo.multipliers();
      Report& report = model_.reports[slot] = smo.report(monitor, reason, {first, second});
      const double margin = problem_.nu ? settle_margin((second - first) / 2, report) : 1;
      // That is no fault of the nu that was asked for, if this pair has had to take a smaller one.
      if (report.reason == StopReason::kUnbounded && problem_.nu && !suits_nu(pair))
        report.reason = StopReason::kStalled;
      model_.intercepts[slot] = std::midpoint(first, second) / margin;
      model_.squared_norms[slot] = smo.squared_norm() / margin / margin;
      for (Index k = 0; k < qp.size(); ++k) {
        distinct_.hand_back(members[k], qp.beta[k], qp.is_at_outer_bound(k), problem_.scales[step],
                            [&](Index row, double beta) { coef(step, pair, row) = beta / margin; });
      }
    }
  }

 private:
  bool is_one_sided(ClassPair pair) const {
    return by_class_[pair.first].empty() || by_class_[pair.second].empty();
  }

  bool suits_nu(ClassPair pair) const {
    constexpr double kSumRounding = 1e-12;
    double first = 0, second = 0;
    for (const Index row : by_class_[pair.first]) first += distinct_.bound(row);
    for (const Index row : by_class_[pair.second]) second += distinct_.bound(row);
    return *problem_.nu * (first + second) <= 2 * std::min(first, second) * (1 + kSumRounding);
  }

  double& coef(Index step, ClassPair pair, Index row) const {
    const Index own = problem_.labels[row];
    const Index column = column_against(own == pair.first ? pair.second : pair.first, own);
    return model_.coef[(step * problem_.labels.size() + row) * (problem_.classes - 1) + column];
  }

  // nu-SVC needs each class together, as a group.
  std::vector<Index> members_of(ClassPair pair) const {
    std::vector<Index> members = by_class_[pair.first];
    members.insert(members.end(), by_class_[pair.second].begin(), by_class_[pair.second].end());
    if (!problem_.nu)
      std::ranges::inplace_merge(members, members.end() - by_class_[pair.second].size());
    return members;
  }

  BoxQp starting_problem(ClassPair pair, Indices members) const {
    BoxQp qp;
    PerGroup<double> totals{};
    for (const Index row : members) {
      const double sign = problem_.labels[row] == pair.first ? 1 : -1;
      const double bound = distinct_.bound(row) * problem_.scales[0];
      qp.add(problem_.nu ? 0 : sign, sign * bound,
             distinct_.total(row, [&](Index each) { return coef(0, pair, each); }));
      totals[sign < 0] += bound;
    }
    if (problem_.nu) {
      const double sum =
          std::min({*problem_.nu * (totals[0] + totals[1]) / 2, totals[0], totals[1]});
      qp.split = std::ssize(by_class_[pair.first]);
      qp.sums = {sum, -sum};
    }
    make_feasible(qp, team_.control());
    return qp;
  }

  // Returns what to divide a nu-SVC by, and restates its report in that unit.
  double settle_margin(double rho, Report& report) const {
    if (report.reason == StopReason::kUnbounded || !(rho > 0)) {
      if (report.reason == StopReason::kConverged) report.reason = StopReason::kUnbounded;
      return 1;
    }
    // SMO aims at tol in both units. For a huge rho, float64 may resolve only this one.
    report.kkt_violation /= rho;
    if (report.reason == StopReason::kStalled && report.kkt_violation <= problem_.rule.tol) {
      report.reason = StopReason::kConverged;
    }
    return rho;
  }

  // A class with no weight loses everywhere: w = 0, and b alone meets the other's margin.
  void concede(ClassPair pair) const {
    for (Index step = 0; step < problem_.steps(); ++step) {
      const Index slot = step * pair_count(problem_.classes) + pair.number;
      model_.intercepts[slot] = by_class_[pair.first].empty() ? -1 : 1;
      model_.squared_norms[slot] = 0;
      model_.reports[slot] =
          Monitor(problem_.rule, team_.control()).finish(StopReason::kConverged, 0, 0, 0);
      for (const Index label : {pair.first, pair.second}) {
        for (const Index first : by_class_[label]) {
          distinct_.hand_back(first, 0, false, 1,
                              [&](Index row, double) { coef(step, pair, row) = 0; });
        }
      }
    }
  }

  Gram& gram_;
  const DistinctRows& distinct_;
  const SvmProblem& problem_;
  SvmModel& model_;
  Team& team_;
  std::vector<std::vector<Index>> by_class_;
};

}  // namespace

void train_pairs(Gram& gram, const DistinctRows& distinct, const SvmProblem& problem,
                 SvmModel& model, Team& team) {
  const PairTrainer trainer(gram, distinct, problem, model, team);
  std::vector<ClassPair> pairs;
  for (Index first = 0; first < problem.classes; ++first) {
    for (Index second = first + 1; second < problem.classes; ++second) {
      pairs.push_back({first, second, std::ssize(pairs)});
    }
  }
  // The largest go first, so that the last to finish is a small one.
  std::ranges::stable_sort(pairs, std::greater{},
                           [&](ClassPair pair) { return trainer.size(pair); });

  // The pairs that run at once split the cache. Beyond two pairs, their working sets count against
  // it too.
  const Index largest = trainer.size(pairs[0]), all_cache_bytes = problem.cache_bytes;
  const Index block_bytes = std::max<Index>(Smo::block_bytes(largest), 1);
  const Index at_once =
      std::min({Index{team.size()}, std::ssize(pairs), 2 + all_cache_bytes / (2 * block_bytes)});
  const Index cache_bytes =
      (all_cache_bytes - std::max<Index>(at_once - 2, 0) * block_bytes) / at_once;
  // Pairs that an earlier fit had no time for go first.
  Control& control = team.control();
  if (control.has_deadline())
    std::ranges::stable_partition(pairs, [&](ClassPair pair) { return !trainer.has_start(pair); });
  const double values = 1.0 * largest * largest * pairs.size();
  const double set_up =
      gram.cost() * values + kPairCostPerRow * largest * pairs.size() * problem.steps();

  std::atomic<Index> next = 0;
  std::atomic<bool> lacks_margin = false;
  team.run(at_once, (gram.cost() + kScalarCost) * values, [&](Index) {
    PairScratch scratch;
    for (Index k; (k = next++) < std::ssize(pairs);) {
      if (lacks_margin || (k > 0 && set_up > kBriefWork && control.out_of_time())) {
        trainer.skip(pairs[k]);
        continue;
      }
      trainer.train(pairs[k], cache_bytes, scratch);
      if (trainer.lacks_margin(pairs[k])) lacks_margin = true;
    }
  });
}

}  // namespace pylinclf
