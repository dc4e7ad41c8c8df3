#include <pylinclf/core/checks.hpp>

#include "../support.hpp"

namespace {

TEST_CASE("indices must be in range") {
  using Limits = std::numeric_limits<Index>;
  CHECK_NOTHROW(require_indices(index_range(0, 9), 9, "rows"));
  CHECK_NOTHROW(require_indices({}, 0, "rows"));
  for (const Index bad : {Index{-1}, Index{9}, Limits::min(), Limits::max()}) {
    CHECK_REJECTS("rows holds an index", require_indices(std::vector<Index>{0, bad, 8}, 9, "rows"));
  }
  CHECK_REJECTS("out of range", require_indices(index_range(0, 1), 0, "rows"));
}

TEST_CASE("a dense matrix checks its shape") {
  const Vector values(6);
  CHECK(dense_matrix(values, 3).rows == 2);
  CHECK_REJECTS("whole rows", dense_matrix(values, 4));
  CHECK_REJECTS("negative", dense_matrix(values.data(), -1, 3, 3, 1));
  CHECK_REJECTS("columns", dense_matrix(values.data(), 1, Index{1} << 31, 0, 0));
  CHECK_REJECTS("null", dense_matrix<float>(nullptr, 2, 3, 3, 1));
}

TEST_CASE("a CSR matrix checks its structure") {
  const Vector values(3);
  const auto make = [&](std::vector<Column> indices, std::vector<Column> indptr) {
    return csr_matrix<double, Column>(values, indices, indptr, 4).rows;
  };
  CHECK(make({1, 3, 0}, {0, 2, 2, 3}) == 3);
  CHECK_REJECTS("indptr must rise", make({1, 3, 0}, {}));
  CHECK_REJECTS("indptr must rise", make({1, 3, 0}, {0, 2, 4}));
  CHECK_REJECTS("out of range", make({1, 4, 0}, {0, 2, 3}));
  CHECK_REJECTS("sorted and distinct", make({1, 1, 0}, {0, 2, 3}));
}

}  // namespace
