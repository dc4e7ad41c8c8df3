#include "linear_path.hpp"

#include <cmath>
#include <deque>

#include "../simd/dispatch.hpp"
#include "../solvers/linear/lbfgs.hpp"
#include "quadratic_subproblem.hpp"
#include "subproblem.hpp"

namespace pylinclf {
namespace {

// One-vs-rest problems that share their passes. More would gain little, and wait for the slowest.
constexpr Index kLargestGroup = 128;
// To judge whether a fit is worth threads.
constexpr double kTypicalPasses = 20;

// Calls work(k) for each k from `first` on and then from zero, with at most `at_once` running.
template <class Work>
void run_few_at_once(Index count, Index first, Index at_once, double total_work, Team& team,
                     Work work) {
  std::atomic<Index> next = 0;
  team.run(std::min({at_once, count, Index{team.size()}}), total_work, [&](Index) {
    for (Index k; (k = next++) < count;) work((first + k) % count);
  });
}

// Calls visit(first, count) for groups of about equal size, out of `problems`. The group that holds
// `leader` goes first.
template <class Visitor>
void for_each_group(const Design& design, Index problems, Index leader, Index model_size,
                    Team& team, Visitor visit) {
  constexpr Index kWholeVectors = 16, kModelCopies = 16;
  const Index bytes_each = sizeof(double) * (design.rows() + kModelCopies * model_size);
  const Index largest = std::clamp(kSpareCopyBytes / bytes_each, kWholeVectors, kLargestGroup);
  const Index size = round_up(ceil_div(problems, ceil_div(problems, largest)), kWholeVectors);
  const Index at_once = std::max<Index>(kSpareCopyBytes / (size * bytes_each), 1);
  run_few_at_once(ceil_div(problems, size), leader / size, at_once, design.product_cost(problems),
                  team, [&](Index k) { visit(k * size, std::min(size, problems - k * size)); });
}

// How many subproblems may be in flight. Each has its own Hessian, and copies for its threads.
Index problems_at_once(Index model_size) {
  const Index side = model_size <= kLargestHessian ? model_size : 1;
  const Index hessian_bytes = side * side * sizeof(double);
  const Index problem_bytes =
      hessian_bytes + std::min(kMostTasks * hessian_bytes, kPartialSumBytes);
  return std::max<Index>(kSpareCopyBytes / problem_bytes, 1);
}

class PathTrainer {
 public:
  PathTrainer(SharedRows& rows, const LinearProblem& problem, std::span<double> tables,
              std::span<double> slopes, Team& team)
      : rows_(rows),
        problem_(problem),
        tables_(tables),
        slopes_(slopes),
        team_(team),
        count_(problem.subproblems()),
        size_(problem.outputs() * (rows.design.features() + 1)),
        monitors_(problem.steps() * count_, Monitor(problem.rule, team.control())),
        reports_(monitors_.size()),
        next_steps_(count_),
        has_start_(count_, true),
        leader_(team.control().has_deadline() ? first_untouched() : 0),
        is_quadratic_(QuadraticSubproblem::is_preferred(rows.design, problem)) {}

  std::vector<Report> train() {
    const Design& design = rows_.design;
    for (const double scale : problem_.scales) {
      const bool has_no_choice = !routes_.empty() && routes_[0].size() == 1;
      routes_.push_back(has_no_choice ? routes_[0] : linear_route(problem_, rows_, scale));
    }
    if (routes_[0][0].solver == &kLbfgs) {
      for_each_group(design, count_, leader_, size_, team_,
                     [&](Index first, Index count) { train_together(first, count); });
    }
    run_few_at_once(count_, leader_, problems_at_once(size_), typical_work(), team_,
                    [&](Index k) { train_alone(k); });
    return std::move(reports_);
  }

 private:
  Index slot(Index step, Index k) const { return step * count_ + k; }
  std::span<double> table(Index step, Index k, Index count = 1) const {
    return tables_.subspan(slot(step, k) * size_, count * size_);
  }

  double typical_work() const {
    return kTypicalPasses * reports_.size() * rows_.design.product_cost(1);
  }

  // Even a solver that takes no step makes several passes for its report. After the deadline, those
  // are made only if they are all brief, or for the first to begin.
  bool is_too_late(Index step, Index first, Index count) const {
    const bool is_first = step == 0 && first <= leader_ && leader_ < first + count;
    const double row_work = kTypicalPasses * kStreamingCost * reports_.size() * rows_.design.rows();
    return !is_first && team_.control().out_of_time() &&
           (typical_work() + row_work) * problem_.outputs() > kBriefWork;
  }

  // If a warm start ends in subproblems with no weights, the last fit had no time for those.
  Index first_untouched() const {
    for (Index k = count_; k > 0; --k) {
      if (simd::max_magnitude(Values(table(0, k - 1)).first(size_ - 1)) > 0) return k % count_;
    }
    return 0;
  }

  // A subproblem that L-BFGS gives up on is left to train_alone(), for this step and the rest. The
  // group goes on while most of its members are left.
  void train_together(Index first, Index count) {
    if (is_too_late(0, first, count)) return;
    LossGroup group(problem_, first, count, 0);
    JointLoss loss(group.losses);
    WideModel<double> model(rows_.design.features(), Values(table(0, first, count)));
    const auto lbfgs =
        make_lbfgs(rows_.design, loss, problem_.has_intercept, model, problem_.steps() > 1, team_);
    const double fallback_cost =
        routes_[0][0].is_asked_for ? kInfinity : kNewton.cost(problem_, rows_, 1);
    for (Index step = 0, left = count; step < problem_.steps() && 2 * left > count; ++step) {
      if (step > 0) {
        if (is_too_late(step, first, count)) return;
        group.move_to(step);
        for (Index k = first; k < first + count; ++k) extrapolate(step, k);
        model = WideModel<double>(model.features, Values(table(step, first, count)));
      }
      for (Index k = first; k < first + count; ++k) monitors_[slot(step, k)].begin(kLbfgs.name);
      auto found = lbfgs(fallback_cost, std::span(monitors_).subspan(slot(step, first), count));
      model.copy_to_table(table(step, first, count));
      for (Index k = first; k < first + count; ++k) {
        if (next_steps_[k] < step) {
          monitors_[slot(step, k)].restart();
        } else if (found[k - first]) {
          reports_[slot(next_steps_[k]++, k)] = std::move(*found[k - first]);
          has_start_[k] = false;
        } else {
          has_start_[k] = true;
          --left;
        }
      }
    }
  }

  void train_alone(Index k) {
    std::optional<Subproblem> subproblem;
    std::optional<QuadraticSubproblem> quadratic;
    const Index slope_count = slopes_.size() / reports_.size();
    for (Index step = next_steps_[k]; step < problem_.steps(); ++step) {
      const Index at = slot(step, k);
      const bool needs_start = step > next_steps_[k] || !has_start_[k];
      if (is_too_late(step, k, 1)) {
        if (needs_start) std::ranges::copy(table(step - 1, k), table(step, k).begin());
        reports_[at] = monitors_[at].give_up();
        continue;
      }
      if (needs_start) extrapolate(step, k);
      if (is_quadratic_) {
        if (!quadratic) quadratic.emplace(rows_.design, problem_, k, team_);
        reports_[at] = quadratic->train(step, table(step, k), monitors_[at]);
        continue;
      }
      if (!subproblem) subproblem.emplace(rows_, problem_, k, team_);
      reports_[at] =
          subproblem->train(step, routes_[step], table(step, k),
                            slopes_.subspan(at * slope_count, slope_count), monitors_[at]);
      if (reports_[at].reason == StopReason::kStalled) prove_beyond_rounding(step, k);
    }
  }

  // A ridge's own solvers take the dual point from the model, whose rounding may hide that it is
  // optimal. Proximal Newton can see past that, and needs only a few steps to.
  void prove_beyond_rounding(Index step, Index k) {
    constexpr Index kFewSteps = 3;
    if (!problem_.traits().is_least_squares || !problem_.penalty.is_plain_l2() || !slopes_.empty())
      return;
    Report& report = reports_[slot(step, k)];
    const Index limit = problem_.rule.max_iter,
                left = limit < 0 ? kFewSteps : limit - report.iterations;
    Monitor monitor =
        monitors_[slot(step, k)].for_part(problem_.rule.tol, std::clamp<Index>(left, 0, kFewSteps));
    Vector model(table(step, k).begin(), table(step, k).end());
    const Offer route[] = {{&kProximalNewton, 0, false}};
    Report proof = Subproblem(rows_, problem_, k, team_).train(step, route, model, {}, monitor);
    if (proof.reason != StopReason::kConverged) return;
    std::ranges::copy(model, table(step, k).begin());
    proof.iterations += report.iterations;
    report.add_to_route(proof.route);
    report.history.resize(std::max<size_t>(report.history.size(), 1));
    report.history.back() = {proof.iterations, proof.objective, proof.history.back().criterion};
    proof.route = std::move(report.route);
    proof.history = std::move(report.history);
    report = std::move(proof);
  }

  // Once a squared loss is a small part of the objective, the path is near its end. A line would
  // take all rows beyond their margins, from where Newton's method finds them again one by one.
  bool has_levelled_off(Index step, Index k) const {
    constexpr double kSmallShare = 0.1;
    const LossTraits& loss = problem_.traits();
    if (!loss.is_smooth || loss.may_be_unbounded || !problem_.penalty.is_plain_l2()) return false;
    const Values weights = table(step, k).first(size_ - 1);
    return simd::dot(weights, weights) / 2 > (1 - kSmallShare) * reports_[slot(step, k)].objective;
  }

  // A line through the last two solutions. Higher orders are no better on a grid of the usual
  // spacing. With an L1 penalty, a weight stops at zero, since the path has a kink there.
  // Between its kinks, the path of a lasso is a straight line in 1 / C.
  void extrapolate(Index step, Index k) const {
    constexpr double kLongestReach = 1.5;  // in lengths of the last step
    const std::span<double> start = table(step, k);
    const Values last = table(step - 1, k), scales = problem_.scales;
    std::ranges::copy(last, start.begin());
    if (step < 2 || scales[step - 1] == scales[step - 2] || has_levelled_off(step - 1, k)) return;
    const Values older = table(step - 2, k);
    const bool is_lasso = problem_.traits().is_least_squares && problem_.penalty.l2 == 0;
    const auto length = [&](Index to) {
      return is_lasso ? 1 / scales[to - 1] - 1 / scales[to] : std::log(scales[to] / scales[to - 1]);
    };
    const double reach = std::min(kLongestReach, length(step) / length(step - 1));
    const Index width = rows_.design.features() + 1;
    for (Index j = 0; j < size_; ++j) {
      start[j] += reach * (last[j] - older[j]);
      if (problem_.penalty.l1 > 0 && start[j] * last[j] <= 0 && (j + 1) % width != 0) start[j] = 0;
    }
  }

  SharedRows& rows_;
  const LinearProblem& problem_;
  const std::span<double> tables_, slopes_;
  Team& team_;
  const Index count_, size_;                // of the subproblems, and of the table of one
  std::vector<std::vector<Offer>> routes_;  // [step]
  std::vector<Monitor> monitors_;
  std::vector<Report> reports_;
  std::vector<Index> next_steps_;  // each subproblem's first unsolved step
  std::vector<char> has_start_;    // whether that step's table holds a start already
  const Index leader_;             // the subproblem that goes first
  const bool is_quadratic_;
};

}  // namespace

std::vector<Report> train_path(SharedRows& rows, const LinearProblem& problem,
                               std::span<double> tables, std::span<double> slopes, Team& team) {
  return PathTrainer(rows, problem, tables, slopes, team).train();
}

// Problems with one output share their passes, whichever step they are at.
std::vector<Certificate> certify_path(const Design& design, const LinearProblem& problem,
                                      Values tables, Values slopes, Team& team) {
  const Index count = problem.subproblems(), total = problem.steps() * count;
  const Index size = std::ssize(tables) / total, slope_count = std::ssize(slopes) / total;
  std::vector<Certificate> certificates(total);
  const auto certify = [&](Index first, Index members) {
    std::deque<LossGroup> groups;
    std::vector<std::unique_ptr<Loss>> losses;
    for (Index at = first; at < first + members; at = std::ssize(losses) + first) {
      const Index k = at % count, run = std::min(count - k, first + members - at);
      std::ranges::move(groups.emplace_back(problem, k, run, at / count).losses,
                        std::back_inserter(losses));
    }
    const WideModel<double> model(design.features(), tables.subspan(first * size, members * size));
    std::ranges::copy(
        JointLoss(losses).certify(design, model, problem.has_intercept,
                                  slopes.subspan(first * slope_count, members * slope_count), team),
        certificates.begin() + first);
  };
  if (problem.outputs() == 1) {
    for_each_group(design, total, 0, size, team, certify);
  } else {
    for (Index step = 0; step < total; ++step) certify(step, 1);
  }
  return certificates;
}

}  // namespace pylinclf
