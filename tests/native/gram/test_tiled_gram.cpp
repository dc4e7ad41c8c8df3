#include <pylinclf/gram/clustered_gram.hpp>

#include "../support.hpp"

namespace {

TEST_CASE("a whole kernel matrix matches plain loops, with the same bits on any threads") {
  for (const Data& data : {Data(1500, 13), Data(900, 120), Data(900, 1000, 0.02)}) {
    CAPTURE(data.cols);
    const Expression expression = rbf_kernel(data.matrix(), data.matrix(), Data::kGamma);
    const auto fill = [&](int count) {
      Threads threads(count);
      TiledGram gram(expression, threads.team);
      Vector matrix(data.rows * data.rows);
      gram.fill_symmetric(matrix);
      return matrix;
    };
    const Vector matrix = fill(4);
    CHECK(matrix == fill(1));
    Vector found, expected;
    for (Index i = 0; i < data.rows; i += 37) {
      for (Index j = 0; j < data.rows; ++j) {
        found.push_back(matrix[i * data.rows + j]);
        expected.push_back(data.rbf(i, j));
      }
    }
    CHECK(largest_difference(found, expected) < 1e-12);
  }
}

TEST_CASE("a TiledGram checks its arguments") {
  const Data left(4, 3), right(6, 3);
  const Expression expression = rbf_kernel(left.matrix(), right.matrix(), 1);
  Threads threads(1);
  TiledGram gram(expression, threads.team);
  const std::vector<Index> first{0}, fifth{4}, seventh{6};
  Vector one{1}, sums{0}, two(2), nan{kNaN};
  const Precision exact = Precision::kDouble;
  CHECK_NOTHROW(gram.product(first, fifth, one, 1, exact, sums));
  CHECK_REJECTS("rows holds", gram.product(fifth, first, one, 1, exact, sums));
  CHECK_REJECTS("cols holds", gram.product(first, seventh, one, 1, exact, sums));
  CHECK_REJECTS("coef has", gram.product(first, first, two, 1, exact, sums));
  CHECK_REJECTS("output has", gram.product(first, first, one, 1, exact, two));
  CHECK_REJECTS("no float32", gram.product(first, first, one, 1, Precision::kSingle, sums));
  CHECK_REJECTS("output has", gram.block(first, first, Lines<double>{}));
  CHECK_REJECTS("must be finite", expand(gram, first, nan, 1, {}, sums, threads.team));
  CHECK_REJECTS("square", gram.diagonal(first));
  CHECK_REJECTS("square", gram.symmetric_product(first, one, 1, exact, sums));
  CHECK_REJECTS("square", gram.try_single_precision());
}

TEST_CASE("an Expression checks its arguments") {
  const Data data(4, 3), wider(4, 5);
  Expression expression = rbf_kernel(data.matrix(), data.matrix(), 1);
  CHECK_REJECTS("numbers of features", rbf_kernel(data.matrix(), wider.matrix(), 1));
  CHECK_REJECTS("gamma", rbf_kernel(data.matrix(), data.matrix(), -1));
  CHECK_REJECTS("no such comparison", expression.leaf(1, {}));
  CHECK_REJECTS("no such node", expression.mapped(1, {}));
  CHECK_REJECTS("formula", expression.mapped(0, {.profile = -1}));
  CHECK_REJECTS("does not match", expression.stored(data.matrix()));
  CHECK_REJECTS("wrong shape", expression.scaled(0, Vector(4), Vector(3)));
}

}  // namespace
