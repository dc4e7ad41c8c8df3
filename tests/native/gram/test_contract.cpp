// What gram.hpp promises, checked for every kind of Gram. Add a new kind to the test at the end.
#include <pylinclf/gram/cached_gram.hpp>
#include <pylinclf/gram/tiled_gram.hpp>
#include <pylinclf/solvers/svm/linear_gram.hpp>

#include "../support.hpp"

namespace {

template <class T>
Vector block_of(Gram& gram, Indices rows, Indices cols, bool by_columns) {
  const Index height = rows.size(), width = cols.size();
  std::vector<T> values(height * width, kNaN);
  const auto lines = by_columns ? line_starts(values.data(), width, height)
                                : line_starts(values.data(), height, width);
  gram.block(rows, cols, Lines<T>{lines, by_columns});
  Vector by_rows(values.begin(), values.end());
  for (Index k = 0; by_columns && k < height * width; ++k) {
    by_rows[k] = values[k % width * height + k / width];
  }
  return by_rows;
}

class GramContract {
 public:
  GramContract(Gram& gram, Index size, const std::function<double(Index, Index)>& kernel)
      : gram_(gram), size_(size), all_(index_range(0, size)) {
    for (Index k = 0; k < size * size; ++k) exact_.push_back(kernel(k / size, k % size));
  }

  void check() {
    REQUIRE(gram_.size() == size_);
    CHECK(gram_.cost() > 0);
    Vector diagonal;
    for (const Index i : few_) diagonal.push_back(exact(i, i));
    CHECK(largest_difference(gram_.diagonal(few_), diagonal) < kTolerance);

    // Products come first and last, so that a cache is met both empty and filled.
    const std::vector<Index> some = spread_indices(size_, 40), none;
    for (const auto& [rows, cols] : std::vector<std::pair<Indices, Indices>>{
             {all_, some}, {few_, all_}, {some, few_}, {all_, all_}, {none, few_}, {few_, none}}) {
      CAPTURE(rows.size());
      CAPTURE(cols.size());
      check_product(rows, cols, 1);
      check_block(rows, cols);
      check_product(rows, cols, 3);
    }
    check_symmetric_product(all_);
    check_symmetric_product(few_);
    check_kept_columns();
  }

  // For the kinds that several tasks may call at once.
  void check_concurrent_calls(Team& team) {
    const Vector coef = random_vector(size_);
    std::vector<Vector> results(9);
    const auto call = [&](Index task) {
      Vector sums(size_);
      gram_.product(all_, all_, coef, 1, gram_.fastest_precision(), sums);
      gram_.symmetric_product(all_, coef, 1, Precision::kDouble, sums);
      for (const Vector& more :
           {gram_.diagonal(all_), block_of<double>(gram_, few_, all_, false)}) {
        sums.insert(sums.end(), more.begin(), more.end());
      }
      results[task] = sums;
    };
    call(8);
    team.run(8, kHeavyWork, call);
    CHECK(results == std::vector<Vector>(9, results[8]));
  }

 private:
  static constexpr double kTolerance = 1e-11;

  double exact(Index i, Index j) const { return exact_[i * size_ + j]; }
  bool has_single() const { return gram_.fastest_precision() == Precision::kSingle; }

  void check_block(Indices rows, Indices cols) {
    Vector expected;
    for (const Index i : rows) {
      for (const Index j : cols) expected.push_back(exact(i, j));
    }
    for (const bool by_columns : {false, true}) {
      CHECK(largest_difference(block_of<double>(gram_, rows, cols, by_columns), expected) <
            kTolerance);
    }
    if (!has_single()) return;

    const Vector found = block_of<float>(gram_, rows, cols, false);
    CHECK(found == block_of<float>(gram_, rows, cols, true));
    Index outside_bound = 0, k = 0;
    const std::vector<RoundingBound> col_bounds = gram_.rounding_bounds(cols);
    for (const RoundingBound a : gram_.rounding_bounds(rows)) {
      for (const RoundingBound b : col_bounds) {
        const double bound = a.size * b.size * std::expm1(a.rounding + b.rounding);
        outside_bound += !(std::abs(found[k] - expected[k]) <= bound);
        ++k;
      }
    }
    CHECK(k == std::ssize(expected));
    CHECK(outside_bound == 0);
  }

  // The sums start at one, since a product adds to them.
  Vector expected_sums(Indices rows, Indices cols, const Vector& coef, Index outputs) const {
    Vector sums(rows.size() * outputs, 1);
    for (Index k = 0; k < std::ssize(sums); ++k) {
      const double *line = &exact_[rows[k / outputs] * size_], *factors = coef.data();
      const Index* col = cols.data();
      for (Index j = 0, end = cols.size(); j < end; ++j)
        sums[k] += line[col[j]] * factors[j * outputs + k % outputs];
    }
    return sums;
  }

  void check_product(Indices rows, Indices cols, Index outputs) {
    const Vector coef = random_vector(cols.size() * outputs);
    const Vector expected = expected_sums(rows, cols, coef, outputs);
    for (const Precision precision : {Precision::kDouble, gram_.fastest_precision()}) {
      Vector sums(expected.size(), 1);
      gram_.product(rows, cols, coef, outputs, precision, sums);
      CHECK(largest_difference(sums, expected) <
            (precision == Precision::kDouble ? kTolerance : 1e-4));
    }
  }

  void check_symmetric_product(Indices points) {
    for (const Index outputs : {1, 2, 9}) {
      const Vector coef = random_vector(points.size() * outputs);
      const Vector expected = expected_sums(points, points, coef, outputs);
      for (const Precision precision : {Precision::kDouble, gram_.fastest_precision()}) {
        Vector sums(coef.size(), 1);
        gram_.symmetric_product(points, coef, outputs, precision, sums);
        CHECK(largest_difference(sums, expected) <
              (precision == Precision::kDouble ? kTolerance : 1e-4));
      }
    }
  }

  void check_kept_columns() {
    CHECK_FALSE(bool(gram_.keep_columns(all_, 0)));
    const RowFiller fill = gram_.keep_columns(all_, 64 * kMegabyte);
    REQUIRE(bool(fill) == has_single());
    if (!fill) return;
    std::vector<float> values(few_.size() * size_);
    fill(few_, line_starts(values.data(), few_.size(), size_));
    CHECK(Vector(values.begin(), values.end()) == block_of<float>(gram_, few_, all_, false));
  }

  Gram& gram_;
  const Index size_;
  const std::vector<Index> all_;
  const std::vector<Index> few_{17, 3, 99, 3, 0};  // out of order, and with a repeat
  Vector exact_;
};

// Claims to be costly, so that make_cached_gram() always caches it.
struct CostlyGram : GramWrapper {
  using GramWrapper::GramWrapper;
  double cost() const override { return 1000; }
};

TEST_CASE("every Gram keeps the contract") {
  for (const Data& data : {Data(150, 13), Data(130, 1000, 0.02)}) {
    CAPTURE(data.cols);
    Threads threads(4);
    Team& team = threads.team;
    const auto check = [&](std::string kind, Gram& gram, Index size, bool is_shareable,
                           const std::function<double(Index, Index)>& kernel) {
      CAPTURE(kind);
      GramContract contract(gram, size, kernel);
      contract.check();
      if (is_shareable) contract.check_concurrent_calls(team);
    };

    const auto rbf = [&](Index i, Index j) { return data.rbf(i, j); };
    const Expression expression = rbf_kernel(data.matrix(), data.matrix(), Data::kGamma);
    for (const bool offers_single : {false, true}) {
      CAPTURE(offers_single);
      TiledGram tiled(expression, team);
      if (offers_single) tiled.try_single_precision();
      REQUIRE((tiled.fastest_precision() == Precision::kSingle) == offers_single);
      check("tiled", tiled, data.rows, true, rbf);

      KnownDiagonalGram known(tiled);
      check("known diagonal", known, data.rows, true, rbf);

      const std::vector<Index> members = spread_indices(data.rows, 110);
      SubsetGram subset(tiled, members);
      check("subset", subset, 110, true,
            [&](Index i, Index j) { return rbf(members[i], members[j]); });

      CostlyGram costly(tiled);
      for (const Index bytes : {Index{0}, Index{20'000}, 64 * kMegabyte}) {
        CAPTURE(bytes);
        Buffer<std::byte> memory;
        check("cached", *make_cached_gram(costly, bytes, memory, team), data.rows, false, rbf);
      }
    }

    Expression products(data.rows, data.rows);
    products.leaf(products.compare(data.matrix(), data.matrix(), simd::Overlap::kProduct, false),
                  {});
    TiledGram blocks(products, team);
    const Design design(data.matrix(), {});
    LinearGram linear(blocks, design, team);
    check("linear", linear, data.rows, true, [&](Index i, Index j) { return data.dot(i, j); });
  }
}

}  // namespace
