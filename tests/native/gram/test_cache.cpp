#include <pylinclf/gram/cached_gram.hpp>
#include <pylinclf/gram/tiled_gram.hpp>

#include "../support.hpp"

namespace {

// Counts the columns that a cache has to compute.
struct CountingGram : GramWrapper {
  using GramWrapper::block;
  using GramWrapper::GramWrapper;
  double cost() const override { return 1000; }
  void block(Indices rows, Indices cols, Lines<double> out) override {
    computed += cols.size();
    inner_.block(rows, cols, out);
  }
  Index computed = 0;
};

struct CacheOfColumns {
  static constexpr Index kRows = 64;

  explicit CacheOfColumns(Index capacity)
      : cache(make_cached_gram(counting, capacity * kRows * sizeof(double), memory, threads.team)) {
  }

  // Multiplies by columns `begin` to `end`, and returns how many were not in the cache.
  Index misses(Index begin, Index end) {
    counting.computed = 0;
    cache->product(index_range(0, kRows), index_range(begin, end), random_vector(end - begin), 1,
                   Precision::kDouble, sums);
    return counting.computed;
  }

  const Data data{kRows, 5};
  Threads threads{1};
  const Expression expression = rbf_kernel(data.matrix(), data.matrix(), Data::kGamma);
  TiledGram tiled{expression, threads.team};
  CountingGram counting{tiled};
  Buffer<std::byte> memory;
  const std::unique_ptr<Gram> cache;
  Vector sums = Vector(kRows);
};

TEST_CASE("a cached column is computed once") {
  CacheOfColumns cache(4);
  CHECK(cache.misses(0, 3) == 3);
  CHECK(cache.misses(0, 4) == 1);
  CHECK(cache.misses(0, 4) == 0);
}

TEST_CASE("a cycle that is longer than the cache does not evict its own columns") {
  CacheOfColumns cache(4);
  for (const Index expected : {6, 2, 2, 2}) {
    Index misses = 0;
    for (Index col = 0; col < 6; ++col) misses += cache.misses(col, col + 1);
    CHECK(misses == expected);
  }
}

TEST_CASE("columns that fall out of use are evicted, and the others stay") {
  CacheOfColumns cache(4);
  cache.misses(0, 4);
  CHECK(cache.misses(2, 6) == 2);
  for (int round = 0; round < 8; ++round) CHECK(cache.misses(2, 6) <= 2);
  CHECK(cache.misses(2, 6) == 0);
  CHECK(cache.misses(0, 2) == 2);
}

TEST_CASE("the size of the cache changes no bit") {
  CacheOfColumns none(0), small(4), whole(CacheOfColumns::kRows);
  for (Index round = 0; round < 40; ++round) {
    for (CacheOfColumns* cache : {&none, &small, &whole}) cache->misses(round, round + 11);
  }
  CHECK(small.sums == none.sums);
  CHECK(whole.sums == none.sums);
}

}  // namespace
