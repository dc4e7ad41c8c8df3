#include <pylinclf/gram/repeated_product.hpp>

#include "../support.hpp"

namespace {

// The points lie along a long strip, so each is near only a few of the others.
TEST_CASE("a clustered product is off by no more than it says that it left out") {
  Vector values = random_vector(2 * 2100);
  for (size_t k = 0; k < values.size(); k += 2) values[k] *= 60;
  const Matrix points = dense_matrix(values, 2);
  const Expression expression = rbf_kernel(points, points, 1);
  Threads threads(4);
  TiledGram tiles(expression, threads.team);
  const Accuracy rough(Precision::kDouble, 1e-3);
  ClusteredGram clustered(tiles, rough.negligible, threads.team);
  REQUIRE(clustered.skips_values());

  const std::vector<Index> all = index_range(0, points.rows);
  const Vector ones(points.rows, 1);
  Vector exact(points.rows), plain = exact, symmetric = exact;
  tiles.product(all, all, ones, 1, Precision::kDouble, exact);
  clustered.product(all, all, ones, 1, rough, plain);
  clustered.symmetric_product(all, ones, 1, rough, symmetric);
  const double bound = clustered.most_left_out(all, ones, rough.negligible);
  CHECK(bound < rough.negligible * points.rows);
  for (const Vector& found : {plain, symmetric})
    CHECK(largest_difference(found, exact) <= bound + 1e-11);
  CHECK(plain != exact);
  CHECK(std::ranges::max(clustered.regions(all)) > 2);
}

TEST_CASE("kept tiles change no bit of a repeated product") {
  const Data data(1300, 13);
  const Expression expression = rbf_kernel(data.matrix(), data.matrix(), Data::kGamma);
  const auto second_product = [&](int count, Index bytes, Index outputs) {
    Threads threads(count);
    TiledGram gram(expression, threads.team);
    RepeatedProduct product(0, bytes);
    product.rough(gram, Vector(data.rows, 1), 1, threads.team);
    return product.exact(gram, random_vector(data.rows * outputs), outputs);
  };
  for (const Index outputs : {1, 5}) {
    const Vector expected = second_product(1, 0, outputs);
    CHECK(second_product(4, 9 * kMegabyte, outputs) == expected);
    CHECK(second_product(4, 64 * kMegabyte, outputs) == expected);
  }
}

}  // namespace
