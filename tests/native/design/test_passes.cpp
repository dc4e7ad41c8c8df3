#include <pylinclf/design/passes.hpp>
#include <pylinclf/design/statistics.hpp>

#include "../support.hpp"

namespace {

TEST_CASE("the passes over dense and sparse rows match plain loops") {
  for (const Data& data : {Data(300, 13), Data(300, 40, 0.2)}) {
    Threads threads(2);
    const Design design(data.matrix(), {});
    const Vector weights = random_vector(data.cols), coef = random_vector(data.rows);
    Vector expected_scores(data.rows, 0.5), expected_sums(data.cols + 1);
    for (Index i = 0; i < data.rows; ++i) {
      for (Index j = 0; j < data.cols; ++j) {
        expected_scores[i] += data.values[i * data.cols + j] * weights[j];
        expected_sums[j] += data.values[i * data.cols + j] * coef[i];
      }
      expected_sums.back() += coef[i];
    }
    Vector scores(data.rows), sums(data.cols + 1);
    predict_scores(design, weights, Vector{0.5}, scores, threads.team);
    weighted_sums(design, coef, 1, sums, threads.team);
    CHECK(largest_difference(scores, expected_scores) < 1e-12);
    CHECK(largest_difference(sums, expected_sums) < 1e-12);
    CHECK(max_magnitude(data.matrix(), threads.team) == std::ranges::max(data.values));
  }
}

TEST_CASE("a Design and its passes check their arguments") {
  const Data data(4, 3);
  Threads threads(1);
  const Design design(data.matrix(), {});
  Vector one(1), three(3), four(4);
  CHECK_REJECTS("wrong length", Design(data.matrix(), four));
  CHECK_REJECTS("must be finite", Design(data.matrix(), Vector(3, kNaN)));
  CHECK_REJECTS("coef_ has", predict_scores(design, four, one, four, threads.team));
  CHECK_REJECTS("output has", predict_scores(design, three, one, three, threads.team));
  CHECK_REJECTS("output has", weighted_sums(design, four, 1, three, threads.team));
  CHECK_REJECTS("output has", weighted_gram(design, four, four, threads.team));
  CHECK_REJECTS("negative", entry_variance(data.matrix(), Vector(4, -1), threads.team));
}

}  // namespace
