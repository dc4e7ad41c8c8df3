#include "svm_fit.hpp"

#include "../core/route.hpp"
#include "../gram/clustered_gram.hpp"
#include "../solvers/svm/linear_gram.hpp"
#include "../solvers/svm/one_class.hpp"
#include "../solvers/svm/one_vs_one.hpp"
#include "../solvers/svm/regression.hpp"
#include "linear_machines.hpp"

namespace pylinclf {
namespace {

// A whole kernel matrix may take the memory that a fit has beyond its cache.
constexpr Index kStoredBytes = 100 * kMegabyte;
// Above so many multiply-adds, reading a value beats computing it for each class pair, or fold.
constexpr double kCostWorthStoring = 200, kCostWorthSharing = 400;
constexpr Index kSmallClass = 50;

// Null for a user's own Gram, whose points are unknown.
const Expression* expression_of(const Gram& gram) {
  const auto* tiles = dynamic_cast<const TiledGram*>(&gram);
  return tiles ? &tiles->expression() : nullptr;
}

double matrix_bytes(const Gram& gram) { return 1.0 * sizeof(double) * gram.size() * gram.size(); }

// K, and the forms of it that all problems share. The first to need one makes it.
class SharedGram {
 public:
  SharedGram(Gram& gram, Team& team) : gram_(&gram), team_(team) {}

  Gram& exact() { return *gram_; }

  // In float32 and without its negligible values, where it offers that.
  Gram& fastest() {
    if (fastest_) return *fastest_;
    auto* tiles = dynamic_cast<TiledGram*>(gram_);
    if (!tiles) return fastest_.emplace(*gram_);
    if (tiles->fastest_precision() == Precision::kDouble) tiles->try_single_precision();
    return fastest_.emplace(clustered_.emplace(*tiles, kNegligibleInSingle, team_));
  }

  void store() {
    const Index size = gram_->size();
    const std::span values(values_.reserve(size * size), size * size);
    const std::vector<Index> all = index_range(0, size);
    auto* tiles = dynamic_cast<TiledGram*>(gram_);
    const auto fill = [&] {
      if (tiles) return tiles->fill_symmetric(values);
      gram_->block(all, all, Lines<double>{line_starts(values.data(), size, size)});
    };
    if (team_.control().out_of_time() || !team_.control().in_time(fill)) return;
    matrix_.emplace(size, size).stored(dense_matrix(values, size), tiles != nullptr);
    gram_ = &stored_.emplace(*matrix_, team_);
  }

 private:
  Gram* gram_;
  Team& team_;
  Buffer<double> values_;
  std::optional<Expression> matrix_;
  std::optional<TiledGram> stored_;
  std::optional<ClusteredGram> clustered_;
  std::optional<KnownDiagonalGram> fastest_;
};

SvmModel untrained(const SvmProblem& problem) {
  const Index slots = problem.steps() * pair_count(problem.classes);
  return {Vector(problem.steps() * problem.bounds.size() * (problem.classes - 1)), Vector(slots),
          Vector(slots), std::vector<Report>(slots)};
}

SvmModel by_smo(Gram& gram, const DistinctRows& distinct, const SvmProblem& problem, Team& team) {
  SvmModel model = untrained(problem);
  std::ranges::copy(problem.start, model.coef.begin());
  team.control().poll();
  const auto train = problem.machine == Machine::kClassifier  ? train_pairs
                     : problem.machine == Machine::kRegressor ? train_regressor
                                                              : train_one_class;
  train(gram, distinct, problem, model, team);
  return model;
}

// For the linear kernel. X (X' coef) passes through a whole w, which hashed features make too long.
SvmModel by_smo_on_features(SharedGram& gram, const DistinctRows& distinct,
                            const SvmProblem& problem, Team& team) {
  const Matrix& X = *problem.linear_rows;
  if (X.cols > stored_entries(X)) return by_smo(gram.fastest(), distinct, problem, team);
  const Design design(X, {});
  LinearGram linear(gram.exact(), design, team);
  KnownDiagonalGram with_diagonal(linear);
  return by_smo(with_diagonal, distinct, problem, team);
}

// Has a linear solver take the open pairs of one step. SMO then confirms the KKT rule from its
// duals. That is the certificate, and no part of the route.
void hand_over(SharedGram& gram, const DistinctRows& distinct, SvmProblem problem, Index step,
               SvmModel& model, Team& team) {
  const Index pairs = pair_count(problem.classes), size = model.coef.size() / problem.steps();
  const std::vector<Vector> tables = solve_open_pairs(problem, step, model, team);
  const std::span coef = std::span(model.coef).subspan(step * size, size);
  const SvmProblem path = problem;
  problem.scales = path.scales.subspan(step, 1);
  problem.start = coef;
  SvmModel confirmed = by_smo_on_features(gram, distinct, problem, team);
  std::ranges::copy(confirmed.coef, coef.begin());
  set_weights(path, step, model, team.control());
  for (Index pair = 0, slot = step * pairs; pair < pairs; ++pair, ++slot) {
    const Report earlier = std::exchange(model.reports[slot], std::move(confirmed.reports[pair]));
    Report& report = model.reports[slot];
    report.iterations += earlier.iterations;
    if (!earlier.route.empty()) report.route = earlier.route;
    model.squared_norms[slot] = confirmed.squared_norms[pair];
    // SMO stalls when w is lost in the cancellation of huge alphas, and the clock can stop a linear
    // solver before its alphas have caught up with its w. That w is then the better one.
    const bool is_cut =
        report.reason == StopReason::kStalled || report.reason == StopReason::kMaxTime;
    if (const Vector& w = tables[pair];
        is_cut && !w.empty() && earlier.duality_gap < report.duality_gap) {
      std::copy_n(w.begin(), w.size() - 1, &model.weights[slot * (w.size() - 1)]);
    } else if (!std::isnan(confirmed.intercepts[pair])) {
      model.intercepts[slot] = confirmed.intercepts[pair];
    }
  }
}

SvmModel fit_linear_kernel(SharedGram& gram, const DistinctRows& distinct,
                           const SvmProblem& problem, Team& team) {
  const bool may_hand_over = suits_linear_solvers(problem);
  SvmModel model;
  if (!may_hand_over) {
    model = by_smo_on_features(gram, distinct, problem, team);
  } else if (const Index steps = trial_steps(problem, team)) {
    SvmProblem trial = problem;
    if (trial.rule.max_iter < 0 || trial.rule.max_iter > steps) trial.rule.max_iter = steps;
    model = by_smo(gram.fastest(), distinct, trial, team);
  } else {
    model = untrained(problem);
    for (Report& report : model.reports) report.reason = StopReason::kMaxIter;
  }
  const Matrix& X = *problem.linear_rows;
  const Index pairs = pair_count(problem.classes);
  if (1.0 * pairs * X.cols <= 4 * stored_entries(X) + kMegabyte)
    model.weights.resize(problem.steps() * pairs * X.cols);
  const bool has_margin =
      std::ranges::count(model.reports, StopReason::kUnbounded, &Report::reason) == 0;
  for (Index step = 0; step < problem.steps(); ++step) {
    const std::span reports = std::span(model.reports).subspan(step * pairs, pairs);
    if (may_hand_over && has_margin && std::ranges::any_of(reports, is_open)) {
      hand_over(gram, distinct, problem, step, model, team);
    } else {
      set_weights(problem, step, model, team.control());
    }
  }
  return model;
}

}  // namespace

// That replaces hundreds of small calls to a Python kernel by a few large ones. It also spares
// small classes from being packed again for each of their pairs.
bool prefers_stored_matrix(const Gram& gram, Index classes) {
  const Expression* expression = expression_of(gram);
  const bool gains = (expression && expression->root().traits.calls_python) ||
                     (classes > 2 && gram.size() <= kSmallClass * classes);
  return !gram.has_cheap_rows() &&
         is_chosen("stored_gram",
                   gains && gram.cost() >= kCostWorthStoring && matrix_bytes(gram) <= kStoredBytes);
}

bool prefers_shared_matrix(const Gram& gram, double bytes) {
  return !gram.has_cheap_rows() &&
         is_chosen("shared_gram", gram.cost() >= kCostWorthSharing && matrix_bytes(gram) <= bytes);
}

std::vector<SvmModel> fit_many(Gram& gram, std::span<const SvmProblem> problems, Team& team) {
  Index solves = 0, classes = 2;
  for (const SvmProblem& problem : problems) {
    problem.check(gram.size());
    solves += problem.steps() * pair_count(problem.classes) * (problem.linear_rows ? 2 : 1);
    classes = std::max(classes, problem.classes);
  }
  team.control().expect_subproblems(solves);
  SharedGram shared(gram, team);
  if (prefers_stored_matrix(gram, classes) ||
      (problems.size() > 1 && prefers_shared_matrix(gram, kStoredBytes)))
    shared.store();
  std::vector<SvmModel> models;
  for (const SvmProblem& problem : problems) {
    const DistinctRows distinct(expression_of(shared.exact()), problem, team);
    models.push_back(problem.linear_rows ? fit_linear_kernel(shared, distinct, problem, team)
                                         : by_smo(shared.fastest(), distinct, problem, team));
  }
  return models;
}

}  // namespace pylinclf
