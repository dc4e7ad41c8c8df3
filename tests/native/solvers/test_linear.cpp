#include <pylinclf/plan/linear_fit.hpp>
#include <pylinclf/solvers/linear/perceptron.hpp>

#include "../support.hpp"

namespace {

TEST_CASE("linear models close their duality gaps, with the same bits on any threads") {
  using Case = std::tuple<LossKind, double, std::string_view>;
  for (const Data& data : {Data(1500, 13), Data(900, 120), Data(30, 600), Data(900, 1000, 0.02)}) {
    CAPTURE(data.cols);
    const Vector costs(data.rows, 0.5);
    for (const Case& each :
         {Case{LossKind::kSoftmax, 0, "newton"}, Case{LossKind::kSoftmax, 0, "dual_descent"},
          Case{LossKind::kSoftmax, 0, ""}, Case{LossKind::kSquaredHinge, 0, ""},
          Case{LossKind::kHinge, 0, ""}, Case{LossKind::kHinge, 0, data.rows < 100 ? "smo" : ""},
          Case{LossKind::kSquaredHinge, 1, ""}}) {
      const auto [loss, l1, method] = each;
      LinearProblem problem{loss, {data.labels, Data::kClasses, costs}, {l1, 1 - l1}, true, {1e-6}};
      problem.method = method;
      CAPTURE(problem.loss);
      const auto train = [&](int count) {
        Threads threads(count);
        const LinearModel model = fit(data.matrix(), problem, threads.team);
        CHECK(std::ssize(model.reports) == problem.subproblems());
        for (const Report& report : model.reports) {
          CHECK(report.reason == StopReason::kConverged);
          CHECK(report.duality_gap <= problem.rule.tol * report.objective);
          CHECK(report.route.starts_with(problem.method));
        }
        return model.tables;
      };
      CHECK(train(1) == train(4));
    }
  }
}

TEST_CASE("a linear path reaches the optimum of each single fit, on any number of threads") {
  const Data data(300, 40);
  const Vector costs(data.rows, 1), scales{0.01, 0.03, 0.1, 0.3};
  for (const auto& kind : {std::pair(LossKind::kSoftmax, 0.0), std::pair(LossKind::kHinge, 0.0),
                           std::pair(LossKind::kSquaredHinge, 1.0)}) {
    const auto [loss, l1] = kind;
    CAPTURE(kind.first);
    LinearProblem problem{loss, {data.labels, Data::kClasses, costs}, {l1, 1 - l1}, true, {1e-8}};
    const auto train = [&](Values steps, int count) {
      Threads threads(count);
      problem.scales = steps;
      const LinearModel model = fit(data.matrix(), problem, threads.team);
      return std::pair(model.reports.back().objective, model.tables);
    };
    const auto path = train(scales, 1);
    CHECK(path == train(scales, 4));
    CHECK(path.first == doctest::Approx(train(Values(scales).last(1), 1).first).epsilon(2e-8));
    CHECK_REJECTS("must not fall", train(Vector{2, 1}, 1));
  }
}

TEST_CASE("problems that share their rows get the models that each would alone") {
  const Data data(2000, 40);
  std::vector<Vector> folds(4, Vector(data.rows, 1));
  std::vector<LinearProblem> problems;
  for (Index k = 0; k < 4; ++k) {
    std::fill_n(&folds[k][500 * k], 500, 0);
    problems.push_back(
        {LossKind::kSoftmax, {data.labels, Data::kClasses, folds[k]}, {0, 1}, true, {1e-8}});
  }
  Threads many(4), one(1);
  const auto models = fit_many(data.matrix(), problems, many.team);
  for (Index k = 0; k < 4; ++k)
    CHECK(models[k].tables == fit(data.matrix(), problems[k], one.team).tables);
  CHECK(models[0].tables != models[1].tables);
}

TEST_CASE("SMO counts its rounds, and hands over rows of one class or of no cost") {
  const Data data(30, 60);
  Vector costs(data.rows, 1);
  LinearProblem problem{LossKind::kHinge, {data.labels, 3, costs}, {0, 1}, true, {0.1}};
  problem.method = "smo";
  Threads threads(1);
  const auto train = [&] { return fit(data.matrix(), problem, threads.team).reports[0]; };
  CHECK(train().iterations == 1);
  for (Index row = 0; row < data.rows; ++row) costs[row] = data.labels[row] == 0;
  CHECK(train().route.starts_with("smo+"));
  std::ranges::fill(costs, 0);
  CHECK(train().objective == 0);
}

TEST_CASE("a regression's KKT violation is its largest slope, in the units of the targets") {
  const Vector x{1, 2, 3}, y{1000, 3000, 2000}, costs(3, 1);
  Threads threads(1);
  const LinearProblem at_zero{LossKind::kSquaredTube, {{}, 2, costs, {y}}, {0, 1}, false, {0, 0}};
  const Report report = fit(dense_matrix(x, 1), at_zero, threads.team).reports[0];
  CHECK(report.kkt_violation == 2 * (1000 + 6000 + 6000));
}

TEST_CASE("linear training checks its arguments") {
  const Data data(6, 3);
  const Design design(data.matrix(), {});
  Threads threads(1);
  Vector costs(6, 1), table(3 * 4), too_short(5);
  const auto train_after = [&](void (*change)(LinearProblem&)) {
    LinearProblem problem{LossKind::kHinge, {data.labels, 3, costs}, {0, 1}, true, {1e-3}};
    problem.start = table;
    change(problem);
    fit(data.matrix(), problem, threads.team);
  };
  CHECK_NOTHROW(train_after([](LinearProblem&) {}));
  CHECK_REJECTS("a row for each", train_after([](LinearProblem& p) { p.rows.classes = 7; }));
  CHECK_REJECTS("labels holds", train_after([](LinearProblem& p) {
                  p.rows.classes = 2;
                  p.start = {};
                }));
  CHECK_REJECTS("start has", train_after([](LinearProblem& p) { p.rows.classes = 4; }));
  CHECK_REJECTS("weights has", train_after([](LinearProblem& p) { p.rows.costs = {}; }));
  CHECK_REJECTS("penalty is", train_after([](LinearProblem& p) { p.penalty.l2 = -1; }));
  CHECK_REJECTS("no solver takes", train_after([](LinearProblem& p) { p.penalty.l1 = 1; }));
  CHECK_REJECTS("tol", train_after([](LinearProblem& p) { p.rule.tol = kNaN; }));

  std::vector<Index> visits(3);
  const auto perceptron = [&](std::span<double> models, bool averages) {
    train_perceptron(design, {data.labels, 3, costs}, {{kNaN, 2}, 5, true, averages, true, 0},
                     {models, {}, visits}, threads.team);
  };
  CHECK_NOTHROW(perceptron(table, false));
  CHECK_REJECTS("coef_ has", perceptron(too_short, false));
  CHECK_REJECTS("running average has", perceptron(table, true));
}

}  // namespace
