#include <pylinclf/solvers/linear/linear_model.hpp>
#include <pylinclf/solvers/linear/perceptron.hpp>

#include "../support.hpp"

namespace {

TEST_CASE("linear models close their duality gaps, with the same bits on any threads") {
  for (const Data& data : {Data(1500, 13), Data(900, 120), Data(30, 600), Data(900, 1000, 0.02)}) {
    CAPTURE(data.cols);
    const Design design(data.matrix(), {});
    const Vector costs(data.rows, 0.5);
    const LabelledRows rows{data.labels, Data::kClasses, costs};
    const StopRule rule{1e-6};
    for (const LinearProblem& problem :
         {LinearProblem{LossKind::kSoftmax, rows, {0, 1}, true, Method::kNewton, rule},
          LinearProblem{LossKind::kSoftmax, rows, {0, 1}, true, Method::kCoordinateDescent, rule},
          LinearProblem{LossKind::kSoftmax, rows, {0, 1}, true, Method::kAuto, rule},
          LinearProblem{LossKind::kSquaredHinge, rows, {0, 1}, true, Method::kAuto, rule},
          LinearProblem{LossKind::kHinge, rows, {0, 1}, true, Method::kAuto, rule},
          LinearProblem{LossKind::kSquaredHinge, rows, {1, 0}, true, Method::kAuto, rule}}) {
      CAPTURE(problem.loss);
      CAPTURE(problem.method);
      const auto train = [&](int count) {
        Threads threads(count);
        Vector table(Data::kClasses * (data.cols + 1));
        const auto reports = train_linear(design, problem, table, {}, threads.team);
        CHECK(std::ssize(reports) == (problem.loss == LossKind::kSoftmax ? 1 : Data::kClasses));
        for (const Report& report : reports) {
          CHECK(report.reason == StopReason::kConverged);
          CHECK(report.duality_gap <= rule.tol * report.objective);
        }
        return table;
      };
      CHECK(train(1) == train(4));
    }
  }
}

TEST_CASE("a linear path reaches the optimum of each single fit, on any number of threads") {
  const Data data(300, 40);
  const Design design(data.matrix(), {});
  const Vector costs(data.rows, 1), scales{0.01, 0.03, 0.1, 0.3};
  const Index size = Data::kClasses * (data.cols + 1);
  for (const auto& kind : {std::pair(LossKind::kSoftmax, 0.0), std::pair(LossKind::kHinge, 0.0),
                           std::pair(LossKind::kSquaredHinge, 1.0)}) {
    const auto [loss, l1] = kind;
    CAPTURE(kind.first);
    LinearProblem problem{
        loss, {data.labels, Data::kClasses, costs}, {l1, 1 - l1}, true, Method::kAuto, {1e-8}};
    const auto train = [&](Values steps, int count) {
      Threads threads(count);
      problem.scales = steps;
      Vector tables(steps.size() * size);
      const double objective =
          train_linear(design, problem, tables, {}, threads.team).back().objective;
      return std::pair(objective, tables);
    };
    const auto path = train(scales, 1);
    CHECK(path == train(scales, 4));
    CHECK(path.first == doctest::Approx(train(Values(scales).last(1), 1).first).epsilon(2e-8));
    CHECK_REJECTS("must not fall", train(Vector{2, 1}, 1));
  }
}

TEST_CASE("linear training checks its arguments") {
  const Data data(6, 3);
  const Design design(data.matrix(), {});
  Threads threads(1);
  Vector costs(6, 1), table(3 * 4), too_short(5);
  const auto train_after = [&](void (*change)(LinearProblem&)) {
    LinearProblem problem{
        LossKind::kHinge, {data.labels, 3, costs}, {0, 1}, true, Method::kAuto, {1e-3}};
    change(problem);
    train_linear(design, problem, table, {}, threads.team);
  };
  CHECK_NOTHROW(train_after([](LinearProblem&) {}));
  CHECK_REJECTS("a row for each", train_after([](LinearProblem& p) { p.rows.classes = 7; }));
  CHECK_REJECTS("labels holds", train_after([](LinearProblem& p) { p.rows.classes = 2; }));
  CHECK_REJECTS("start has", train_after([](LinearProblem& p) { p.rows.classes = 4; }));
  CHECK_REJECTS("weights has", train_after([](LinearProblem& p) { p.rows.costs = {}; }));
  CHECK_REJECTS("penalty is", train_after([](LinearProblem& p) { p.penalty.l2 = -1; }));
  CHECK_REJECTS("L2 penalty", train_after([](LinearProblem& p) { p.penalty.l1 = 1; }));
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
