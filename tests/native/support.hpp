// What the native tests share. All test files are compiled as one unit, so their names must differ.
#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <pylinclf/core/matrix.hpp>
#include <pylinclf/core/random.hpp>
#include <pylinclf/core/team.hpp>
#include <string>

using namespace pylinclf;

// Checks that a call throws std::invalid_argument with these words in its message.
#define CHECK_REJECTS(words, ...) \
  CHECK_THROWS_WITH_AS((__VA_ARGS__), doctest::Contains(words), std::invalid_argument)

// Enough estimated work to make a team use its threads.
constexpr double kHeavyWork = 1e12;

struct Threads {
  explicit Threads(int count) : team(count, control) {}
  Control control;
  Team team;
};

inline Vector random_vector(Index size, uint64_t seed = 0) {
  Random random(seed);
  Vector values(size);
  for (double& value : values) value = random.uniform() - 0.5;
  return values;
}

// Infinite if the sizes differ or a value is NaN.
inline double largest_difference(const Vector& a, const Vector& b) {
  if (a.size() != b.size()) return kInfinity;
  double largest = 0;
  for (size_t k = 0; k < a.size(); ++k) {
    if (std::isnan(a[k] - b[k])) return kInfinity;
    largest = std::max(largest, std::abs(a[k] - b[k]));
  }
  return largest;
}

// Rows whose first features tell their class. The matrix is CSR if `density` is under one.
struct Data {
  static constexpr Index kClasses = 3;
  static constexpr double kGamma = 0.2;

  Data(Index row_count, Index col_count, double density = 1) : rows(row_count), cols(col_count) {
    Random random(1);
    for (Index row = 0; row < rows; ++row) {
      labels.push_back(row % kClasses);
      for (Index col = 0; col < cols; ++col) {
        const bool is_stored = col < kClasses || random.uniform() < density;
        values.push_back(is_stored ? random.uniform() + 0.5 * (col == labels.back()) : 0);
        if (!is_stored) continue;
        entries.push_back(values.back());
        indices.push_back(col);
      }
      indptr.push_back(entries.size());
    }
  }

  Matrix matrix() const {
    if (entries.size() == values.size()) return dense_matrix(values, cols);
    return csr_matrix<double, Column>(entries, indices, indptr, cols);
  }

  double dot(Index i, Index j) const {
    const double *x = &values[i * cols], *stored = entries.data();
    const Column* columns = indices.data();
    double sum = 0;
    for (Index k = indptr[j], end = indptr[j + 1]; k < end; ++k) sum += x[columns[k]] * stored[k];
    return sum;
  }

  double rbf(Index i, Index j) const {
    return std::exp(-kGamma * (dot(i, i) + dot(j, j) - 2 * dot(i, j)));
  }

  const Index rows, cols;
  Vector values, entries;
  std::vector<Column> indices, indptr{0};
  std::vector<Index> labels;
};
