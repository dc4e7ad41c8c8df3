#include <pylinclf/gram/tiled_gram.hpp>
#include <pylinclf/solvers/kernel/dual_perceptron.hpp>
#include <pylinclf/solvers/kernel/kernel_logistic.hpp>

#include "../support.hpp"

namespace {

TEST_CASE("the kernel perceptron makes its passes, with the same bits on any threads") {
  for (const Data& data : {Data(1500, 13), Data(900, 120), Data(900, 1000, 0.02)}) {
    CAPTURE(data.cols);
    const Expression expression = rbf_kernel(data.matrix(), data.matrix(), Data::kGamma);
    const auto train = [&](int count, Index cache_bytes, Index problems) {
      Threads threads(count);
      TiledGram gram(expression, threads.team);
      Vector costs(data.rows, 1), coef(problems * data.rows), lags = coef;
      std::vector<Index> mistakes(coef.size()), visits(Data::kClasses);
      train_dual_perceptron(gram, {data.labels, Data::kClasses, costs},
                            {{kNaN, 2}, 5, true, false, true, 0}, {coef, lags, mistakes, visits},
                            cache_bytes, threads.team);
      CHECK(visits == std::vector<Index>(Data::kClasses, 2 * data.rows));
      return coef;
    };
    CHECK(train(1, kMegabyte, 3) == train(4, kMegabyte, 3));
    CHECK_REJECTS("cache size", train(1, -1, 3));
    CHECK_REJECTS("dual_coef_ has", train(1, 0, 1));
  }
}

TEST_CASE("kernel logistic regression closes its duality gap, and checks its arguments") {
  const Data data(60, 4);
  Threads threads(2);
  const Expression expression = rbf_kernel(data.matrix(), data.matrix(), Data::kGamma);
  TiledGram gram(expression, threads.team);
  // Row 0 is the one landmark. It has unit length in feature space, so its basis is [1].
  const Vector costs(data.rows, 1), unit{1};
  Vector column;
  for (Index row = 0; row < data.rows; ++row) column.push_back(data.rbf(row, 0));
  const Design basis(dense_matrix(unit, 1), {}), features(dense_matrix(column, 1), {});
  const auto train = [&](std::vector<Index> landmarks, const Design& coordinates, Index outputs) {
    Vector coef(data.rows * Data::kClasses), intercepts(outputs);
    return train_kernel_logistic(
        gram,
        {{data.labels, Data::kClasses, costs}, true, {landmarks, basis, coordinates}, {1e-8}, 0},
        coef, intercepts, threads.team);
  };
  const Report report = train({0}, features, 3);
  CHECK(report.reason == StopReason::kConverged);
  CHECK(report.objective < data.rows * std::log(3));
  CHECK_REJECTS("landmarks holds", train({60}, features, 3));
  CHECK_REJECTS("does not match", train({0}, basis, 3));
  CHECK_REJECTS("intercept_ has", train({0}, features, 1));
}

}  // namespace
