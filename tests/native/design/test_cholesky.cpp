#include <pylinclf/design/cholesky.hpp>

#include "../support.hpp"

namespace {

bool factor_matrix(Cholesky& cholesky, const Vector& matrix, Index size) {
  Threads threads(2);
  std::ranges::copy(matrix, cholesky.reset(size).begin());
  return cholesky.factor(1e-14, threads.team);
}

TEST_CASE("a Cholesky factor solves its system, before and after rows are removed") {
  // The largest spans several of the panels in which rows are eliminated.
  for (const Index size : {4, 49, 130}) {
    CAPTURE(size);
    const Data data(size, 5);
    Vector matrix;
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < size; ++j) matrix.push_back(data.rbf(i, j) + (i == j));
    }
    Cholesky cholesky;
    REQUIRE(factor_matrix(cholesky, matrix, size));

    std::vector<Index> kept = index_range(0, size);
    const auto solution_error = [&] {
      const Vector expected = random_vector(kept.size());
      Vector x(kept.size());
      for (size_t i = 0; i < kept.size(); ++i) {
        for (size_t j = 0; j < kept.size(); ++j)
          x[i] += matrix[kept[i] * size + kept[j]] * expected[j];
      }
      cholesky.solve(x);
      return largest_difference(x, expected);
    };
    CHECK(solution_error() < 1e-12);
    for (const Index index : {size - 1, size / 3, Index{0}}) {
      cholesky.remove(index);
      kept.erase(kept.begin() + index);
      REQUIRE(cholesky.size() == std::ssize(kept));
      CHECK(solution_error() < 1e-12);
    }
  }
}

TEST_CASE("Cholesky takes a singular matrix, and refuses an indefinite or non-finite one") {
  Cholesky cholesky;
  REQUIRE(factor_matrix(cholesky, {1, 1, 1, 1}, 2));
  Vector x{2, 2};
  cholesky.solve(x);
  CHECK(x[0] + x[1] == doctest::Approx(2));
  CHECK_FALSE(factor_matrix(cholesky, {1, 2, 2, 1}, 2));
  CHECK_FALSE(factor_matrix(cholesky, {1, kNaN, kNaN, 1}, 2));
  CHECK_FALSE(factor_matrix(cholesky, {kInfinity, 0, 0, 1}, 2));
}

}  // namespace
