#include <numeric>
#include <pylinclf/design/passes.hpp>
#include <pylinclf/design/statistics.hpp>
#include <pylinclf/model/linear_model.hpp>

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
    predict_scores(design, {weights, false, Vector{0.5}}, scores, threads.team);
    weighted_sums(design, coef, 1, sums, threads.team);
    CHECK(largest_difference(scores, expected_scores) < 1e-12);
    CHECK(largest_difference(sums, expected_sums) < 1e-12);
    CHECK(max_magnitude(data.matrix(), threads.team) == std::ranges::max(data.values));
  }
}

TEST_CASE("passes with many outputs match plain loops whatever is left over from a tile") {
  Threads threads(2);
  for (const Index outputs : {3, 17, 70}) {
    const Data data(203, 37);
    const Design design(data.matrix(), {});
    const Vector weights = random_vector(outputs * data.cols), intercepts = random_vector(outputs);
    const Vector coef = random_vector(data.rows * outputs);
    Vector expected_scores, expected_sums(outputs * (data.cols + 1));
    for (Index i = 0; i < data.rows; ++i) {
      for (Index o = 0; o < outputs; ++o) {
        const double *x = &data.values[i * data.cols], factor = coef[i * outputs + o];
        double* sums = &expected_sums[o * (data.cols + 1)];
        expected_scores.push_back(
            std::inner_product(x, x + data.cols, &weights[o * data.cols], intercepts[o]));
        for (Index j = 0; j < data.cols; ++j) sums[j] += factor * x[j];
        sums[data.cols] += factor;
      }
    }
    Vector scores(expected_scores.size()), sums(expected_sums.size());
    std::vector<Index> winners(data.rows);
    predict_scores(design, {weights, false, intercepts}, scores, threads.team);
    predict_winners(design, {weights, false, intercepts}, winners, threads.team);
    weighted_sums(design, coef, outputs, sums, threads.team);
    CHECK(largest_difference(scores, expected_scores) < 1e-12);
    CHECK(largest_difference(sums, expected_sums) < 1e-12);
    CHECK(std::ranges::count(winners, -1) < data.rows / 10);
    for (Index i = 0; i < data.rows; ++i) {
      const double* row = &expected_scores[i * outputs];
      if (winners[i] >= 0) CHECK(winners[i] == std::max_element(row, row + outputs) - row);
    }
  }
}

TEST_CASE("the weighted Gram matrix of chosen columns matches plain loops") {
  for (const Data& data : {Data(150, 40), Data(150, 40, 0.2)}) {
    Threads threads(2);
    const std::vector<Index> chosen{1, 7, 8, 39};
    const Index side = std::ssize(chosen) + 1;
    const Vector weights = random_vector(data.rows);
    Vector upper(side * side);
    add_weighted_gram(Design(data.matrix(), {}), chosen, weights, upper, threads.team);
    const auto entry = [&](Index row, Index k) {
      return k + 1 < side ? data.values[row * data.cols + chosen[k]] : 1;
    };
    for (Index a = 0; a < side; ++a) {
      for (Index b = a; b < side; ++b) {
        double sum = 0;
        for (Index i = 0; i < data.rows; ++i) sum += weights[i] * entry(i, a) * entry(i, b);
        CHECK(std::abs(upper[a * side + b] - sum) < 1e-12);
      }
    }
  }
}

TEST_CASE("a Design and its passes check their arguments") {
  const Data data(4, 3);
  Threads threads(1);
  const Design design(data.matrix(), {});
  Vector one(1), three(3), four(4);
  CHECK_REJECTS("wrong length", Design(data.matrix(), four));
  CHECK_REJECTS("must be finite", Design(data.matrix(), Vector(3, kNaN)));
  CHECK_REJECTS("coef_ has", predict_scores(design, {four, false, one}, four, threads.team));
  CHECK_REJECTS("output has", predict_scores(design, {three, false, one}, three, threads.team));
  CHECK_REJECTS("output has", weighted_sums(design, four, 1, three, threads.team));
  CHECK_REJECTS("output has", weighted_gram(design, four, four, threads.team));
  CHECK_REJECTS("negative", entry_variance(data.matrix(), Vector(4, -1), threads.team));
}

}  // namespace
