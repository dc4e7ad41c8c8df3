#include <pylinclf/gram/tiled_gram.hpp>
#include <pylinclf/plan/svm_fit.hpp>
#include <pylinclf/solvers/svm/twin_gram.hpp>

#include "../support.hpp"

namespace {

constexpr double kC = 2, kTol = 1e-3, kEpsilonTube = 0.1, kNu = 0.3;

// A machine with one decision value, on an RBF kernel.
struct OnePair : SvmModel {
  OnePair(const Data& rows, int thread_count, SvmProblem problem) : data(rows) {
    Threads threads(thread_count);
    const Expression expression = rbf_kernel(data.matrix(), data.matrix(), Data::kGamma);
    TiledGram gram(expression, threads.team);
    const Vector bounds(data.rows, kC);
    problem.bounds = bounds;
    problem.rule = {kTol};
    problem.cache_bytes = 4 * kMegabyte;
    SvmModel::operator=(fit(gram, problem, threads.team));
    CHECK(reports[0].reason == StopReason::kConverged);
  }

  double score(Index i) const {
    double sum = intercepts[0];
    for (Index j = 0; j < data.rows; ++j) sum += coef[j] == 0 ? 0 : coef[j] * data.rbf(i, j);
    return sum;
  }

  double weight() const {
    return std::accumulate(coef.begin(), coef.end(), 0.0,
                           [](double sum, double beta) { return sum + std::abs(beta); });
  }

  const Data& data;
};

SvmProblem regression(Values targets, std::optional<double> nu) {
  return {.machine = Machine::kRegressor, .real = {targets, kEpsilonTube}, .nu = nu};
}

Vector wavy_targets(const Data& data) {
  Vector targets(data.rows);
  for (Index i = 0; i < data.rows; ++i) targets[i] = data.labels[i] + std::sin(i);
  return targets;
}

TEST_CASE("an SVR meets its KKT conditions, with the same bits on any threads") {
  for (const Data& data : {Data(900, 13), Data(500, 120)}) {
    const Vector targets = wavy_targets(data);
    const OnePair svr(data, 4, regression(targets, {}));
    CHECK(svr.coef == OnePair(data, 1, regression(targets, {})).coef);
    for (Index i = 0; i < data.rows; i += 10) {
      const double residual = targets[i] - svr.score(i), beta = svr.coef[i];
      if (std::abs(beta) < kC) CHECK(std::abs(residual) < kEpsilonTube + 2 * kTol);
      if (beta != 0) CHECK((beta > 0 ? residual : -residual) > kEpsilonTube - 2 * kTol);
    }
  }
}

TEST_CASE("nu is the share of the bounds that the dual variables fill") {
  const Data data(700, 13);
  const OnePair svr(data, 4, regression(wavy_targets(data), kNu));
  CHECK(svr.weight() == doctest::Approx(kNu * kC * data.rows));

  const OnePair one_class(data, 4, {.machine = Machine::kOneClass, .nu = kNu});
  CHECK(one_class.weight() == doctest::Approx(kNu * kC * data.rows));
  for (Index i = 0; i < data.rows; i += 10) {
    if (one_class.coef[i] < kC) CHECK(one_class.score(i) > 0);
  }
}

TEST_CASE("a regression checks its arguments") {
  const Data data(6, 3);
  CHECK_REJECTS("targets has", OnePair(data, 1, regression(Vector(5), {})));
  CHECK_REJECTS("targets must", OnePair(data, 1, regression(Vector(6, kNaN), {})));
  CHECK_REJECTS("nu must", OnePair(data, 1, regression(Vector(6), 1.5)));
}

TEST_CASE("twins have their point's kernel values") {
  const Data data(6, 3);
  Threads threads(1);
  const Expression expression = rbf_kernel(data.matrix(), data.matrix(), Data::kGamma);
  TiledGram gram(expression, threads.team);
  TwinGram twins(gram, threads.control);
  const std::vector<Index> rows{1, 4, 7, 11}, cols{2, 5, 8};
  Vector sums(rows.size());
  twins.product(rows, cols, Vector{1, 10, 100}, 1, Precision::kDouble, sums);
  for (size_t k = 0; k < rows.size(); ++k) {
    const Index point = rows[k] % 6;
    CHECK(sums[k] == doctest::Approx(101 * data.rbf(point, 2) + 10 * data.rbf(point, 5)));
  }
}

}  // namespace
