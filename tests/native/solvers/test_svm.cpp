#include <pylinclf/solvers/svm/duels.hpp>
#include <pylinclf/solvers/svm/voting.hpp>

#include "../support.hpp"

namespace {

struct SvmRun {
  static constexpr double kC = 2, kTol = 1e-3;

  explicit SvmRun(const Data& rows) : data(rows) {}

  void train(int thread_count = 1) {
    Threads threads(thread_count);
    const Expression expression = rbf_kernel(data.matrix(), data.matrix(), Data::kGamma);
    TiledGram gram(expression, threads.team);
    train_svm(gram, {labels, classes, {bounds, scales, {tol}, 4 * kMegabyte, true}},
              {coef, intercepts, squared_norms, reports}, threads.team);
  }

  const Data& data;
  std::vector<Index> labels = data.labels;
  Index classes = Data::kClasses;
  double tol = kTol;
  Vector bounds = Vector(data.rows, kC), scales{1};
  Vector coef = Vector(data.rows * 2), intercepts = Vector(3), squared_norms = Vector(3);
  std::vector<Report> reports = std::vector<Report>(3);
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
  CHECK_REJECTS("start must", train_after([](SvmRun& run) { run.coef[1] = kInfinity; }));
  CHECK_REJECTS("coef has", train_after([](SvmRun& run) { run.coef.pop_back(); }));
  CHECK_REJECTS("reports has", train_after([](SvmRun& run) { run.reports.pop_back(); }));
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
