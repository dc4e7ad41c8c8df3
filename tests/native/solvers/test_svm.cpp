#include <pylinclf/plan/linear_fit.hpp>
#include <pylinclf/plan/svm_fit.hpp>
#include <pylinclf/solvers/svm/duels.hpp>
#include <pylinclf/solvers/svm/voting.hpp>

#include "../support.hpp"

namespace {

struct SvmRun : SvmModel {
  static constexpr double kC = 2, kTol = 1e-3;

  explicit SvmRun(const Data& rows) : data(rows) {}

  void train(int thread_count = 1) {
    Threads threads(thread_count);
    const Expression expression = rbf_kernel(data.matrix(), data.matrix(), Data::kGamma);
    TiledGram gram(expression, threads.team);
    SvmModel& model = *this;
    model = fit(gram,
                {.machine = Machine::kClassifier,
                 .labels = labels,
                 .classes = classes,
                 .bounds = bounds,
                 .rule = {tol},
                 .scales = scales,
                 .start = start,
                 .cache_bytes = 4 * kMegabyte},
                threads.team);
  }

  const Data& data;
  std::vector<Index> labels = data.labels;
  Index classes = Data::kClasses;
  double tol = kTol;
  Vector bounds = Vector(data.rows, kC), scales{1}, start = Vector(data.rows * 2);
};

TEST_CASE("an SVM meets its KKT conditions, with the same bits on any threads") {
  for (const Data& data : {Data(1500, 13), Data(900, 120), Data(900, 1000, 0.02)}) {
    CAPTURE(data.cols);
    SvmRun serial(data), run(data);
    serial.train(1);
    run.train(4);
    CHECK(run.coef == serial.coef);
    CHECK(run.intercepts == serial.intercepts);

    // The first pair is class 0 against class 1, and has its coefficients in column 0.
    for (Index i = 0; i < data.rows; i += 10) {
      if (data.labels[i] == 2) continue;
      double score = run.intercepts[0];
      for (Index j = 0; j < data.rows; ++j) {
        if (data.labels[j] != 2 && run.coef[2 * j] != 0) score += run.coef[2 * j] * data.rbf(i, j);
      }
      const double margin = data.labels[i] == 0 ? score : -score, alpha = std::abs(run.coef[2 * i]);
      if (alpha < SvmRun::kC) CHECK(margin > 1 - 2 * SvmRun::kTol);
      if (alpha > 0) CHECK(margin < 1 + 2 * SvmRun::kTol);
    }
  }
}

TEST_CASE("SVM training checks its arguments") {
  const Data data(6, 3);
  const auto train_after = [&](void (*change)(SvmRun&)) {
    SvmRun run(data);
    change(run);
    run.train();
  };
  CHECK_NOTHROW(train_after([](SvmRun&) {}));
  CHECK_REJECTS("2^20 classes", train_after([](SvmRun& run) { run.classes = 1; }));
  CHECK_REJECTS("labels holds", train_after([](SvmRun& run) { run.labels[5] = 3; }));
  CHECK_REJECTS("labels has", train_after([](SvmRun& run) { run.labels.pop_back(); }));
  CHECK_REJECTS("bounds must", train_after([](SvmRun& run) { run.bounds[0] = kNaN; }));
  CHECK_REJECTS("scales must", train_after([](SvmRun& run) { run.scales[0] = 0; }));
  CHECK_REJECTS("tol", train_after([](SvmRun& run) { run.tol = 0; }));
  CHECK_REJECTS("start must", train_after([](SvmRun& run) { run.start[1] = kInfinity; }));
  CHECK_REJECTS("start has", train_after([](SvmRun& run) { run.start.pop_back(); }));
}

// All that a Gram must have.
struct OwnGram : Gram {
  explicit OwnGram(const Data& rows) : data(rows) {}

  Index size() const override { return data.rows; }
  Vector diagonal(Indices rows) override { return Vector(rows.size(), 1); }
  void block(Indices rows, Indices cols, Lines<double> out) override {
    for (size_t i = 0; i < rows.size(); ++i) {
      for (size_t j = 0; j < cols.size(); ++j) out.at(i, j) = data.rbf(rows[i], cols[j]);
    }
    values += rows.size() * cols.size();
  }

  const Data& data;
  std::atomic<Index> values = 0;
};

TEST_CASE("a user's own Gram trains the model of the built-in kernel") {
  const Data data(600, 5);
  SvmRun built_in(data);
  built_in.tol = 1e-7;
  built_in.train();
  Threads threads(2);
  OwnGram gram(data);
  const SvmProblem problem{.machine = Machine::kClassifier,
                           .labels = data.labels,
                           .classes = Data::kClasses,
                           .bounds = built_in.bounds,
                           .rule = {built_in.tol}};
  const SvmModel model = fit(gram, problem, threads.team);
  CHECK(merged(model.reports).reason == StopReason::kConverged);
  CHECK(largest_difference(model.intercepts, built_in.intercepts) < 1e-4);
  CHECK(largest_difference(model.squared_norms, built_in.squared_norms) < 1e-3);

  SUBCASE("and problems that share it compute it once") {
    gram.values = 0;
    for (const SvmModel& each : fit_many(gram, std::vector(3, problem), threads.team))
      CHECK(largest_difference(each.intercepts, built_in.intercepts) < 1e-4);
    CHECK(gram.values == data.rows * data.rows);
  }
}

TEST_CASE("the linear kernel gets the route and the model of the linear problem") {
  for (const Data& data :
       {Data(60, 5), Data(3000, 5), Data(200, 180), Data(80, 1500), Data(2000, 1500, 0.01)}) {
    CAPTURE(data.cols);
    const Matrix X = data.matrix();
    std::vector<Index> labels = data.labels;
    for (Index& label : labels) label = label > 0;
    const Vector C(data.rows, 1);
    Threads threads(2);
    Expression kernel(X.rows, X.rows);
    kernel.leaf(kernel.compare(X, X, simd::Overlap::kProduct, false), simd::make_formula("power"));
    TiledGram gram(kernel, threads.team);
    const SvmModel svm = fit(gram,
                             {.machine = Machine::kClassifier,
                              .labels = labels,
                              .bounds = C,
                              .rule = {1e-3},
                              .linear_rows = &X},
                             threads.team);
    const LinearModel linear =
        fit(X, {LossKind::kHinge, {labels, 2, C}, {0, 1}, true, {1e-8}}, threads.team);
    CHECK(svm.reports[0].route == linear.reports[0].route);
    Vector turned(X.cols);  // a pair is positive for its first class
    for (Index j = 0; j < X.cols; ++j) turned[j] = -linear.tables[j];
    CHECK(largest_difference(svm.weights, turned) < 1e-2);
  }
}

TEST_CASE("a class that wins its duels has all the votes that it can get") {
  constexpr Index kClasses = 12, kOthers = kClasses - 1;
  const Data data(1200, 13);
  const std::vector<Index> all = index_range(0, data.rows), sizes(kClasses, data.rows / kClasses);
  // Each support vector serves one pair, and the intercepts favour the first class.
  const Vector sizes_of_coef = random_vector(data.rows);
  Vector coef(data.rows * kOthers), intercepts(pair_count(kClasses));
  std::fill_n(intercepts.begin(), kOthers, 3);
  for (const Index j : all) coef[j * kOthers + j % kOthers] = sizes_of_coef[j];
  const PairwiseModel model{all, sizes, coef, intercepts};

  Threads threads(4);
  const Expression expression = rbf_kernel(data.matrix(), data.matrix(), Data::kGamma);
  TiledGram gram(expression, threads.team);
  const std::vector exact(data.rows, RoundingBound{1, 0});
  std::vector<Index> winners(data.rows, kNone);
  settle_by_duels(expression, {gram, Precision::kDouble, {model, exact, 0}, exact}, model, winners,
                  threads.team);

  Vector decisions(data.rows * intercepts.size()), votes(data.rows * kClasses), sums = votes;
  pair_decisions(gram, all, model, decisions, threads.team);
  tally_votes(decisions, kClasses, votes, sums);
  CHECK(std::ranges::count(winners, kNone) < data.rows / 2);
  for (const Index row : all) {
    if (winners[row] != kNone) CHECK(votes[row * kClasses + winners[row]] == kOthers);
  }
}

TEST_CASE("SVM prediction checks its arguments") {
  const Data data(6, 3);
  Threads threads(1);
  const Expression expression = rbf_kernel(data.matrix(), data.matrix(), 1);
  TiledGram gram(expression, threads.team);
  const auto decide = [&](std::vector<Index> support, std::vector<Index> sizes, Index room) {
    Vector decisions(room);
    pair_decisions(gram, index_range(0, 1), {support, sizes, Vector(2), Vector(1)}, decisions,
                   threads.team);
  };
  CHECK_NOTHROW(decide({0, 5}, {1, 1}, 1));
  CHECK_REJECTS("support_ holds", decide({0, 6}, {1, 1}, 1));
  CHECK_REJECTS("does not add up", decide({0, 5}, {1, 2}, 1));
  CHECK_REJECTS("output has", decide({0, 5}, {1, 1}, 2));
  Vector two(2), three(3);
  CHECK_REJECTS("votes has", tally_votes(Vector(3), 3, two, three));
}

}  // namespace
