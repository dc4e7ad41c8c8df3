// Checks the core without Python, for ThreadSanitizer and for emulated processors: Gram matrices
// against plain loops, solvers against their optimality conditions, and four threads against one.
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "core/random.hpp"
#include "gram/leaf.hpp"
#include "gram/tiled_gram.hpp"
#include "solvers/kernel/dual_perceptron.hpp"
#include "solvers/linear/linear_model.hpp"
#include "solvers/svm/one_vs_one.hpp"

using namespace pylinclf;

namespace {

constexpr Index kClasses = 3;

void check(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", claim);
  std::exit(1);
}

// Rows whose first features tell their class, stored both ways.
struct Data {
  Data(Index row_count, Index col_count, double density) : rows(row_count), cols(col_count) {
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
    if (entries.size() == values.size()) {
      return {
          .rows = rows, .cols = cols, .values = values.data(), .row_stride = cols, .col_stride = 1};
    }
    return {.rows = rows,
            .cols = cols,
            .values = entries.data(),
            .sparse = true,
            .indptr = indptr.data(),
            .indices = indices.data()};
  }

  double rbf(Index i, Index j) const {
    double squares = 0;
    for (Index col = 0; col < cols; ++col) {
      const double difference = values[i * cols + col] - values[j * cols + col];
      squares += difference * difference;
    }
    return std::exp(-gamma * squares);
  }

  const Index rows, cols;
  const double gamma = 0.2;
  Vector values, entries;
  std::vector<Column> indices, indptr{0};
  std::vector<Index> labels;
};

void check_gram(const Data& data, Gram& gram, Team& team) {
  Vector matrix(data.rows * data.rows);
  fill_symmetric(gram, data.rows, matrix.data(), team);
  for (Index i = 0; i < data.rows; i += 37) {
    for (Index j = 0; j < data.rows; ++j) {
      check(std::abs(matrix[i * data.rows + j] - data.rbf(i, j)) < 1e-12,
            "the Gram matrix is right");
    }
  }
}

Vector solve_svm(const Data& data, Gram& gram, Team& team) {
  const Vector bounds(data.rows, 2), scales{1};
  Vector coef(data.rows * (kClasses - 1)), intercepts(kClasses), margins(kClasses);
  std::vector<Report> reports(kClasses);
  train_one_vs_one(gram, {data.labels, kClasses, bounds, scales, {1e-3}, 4 * kMegabyte, true},
                   {coef, intercepts, margins, reports}, team);
  // The first pair: class 0 against class 1, in column 0.
  for (Index i = 0; i < data.rows; i += 10) {
    if (data.labels[i] == 2) continue;
    double score = intercepts[0];
    for (Index j = 0; j < data.rows; ++j) {
      if (data.labels[j] != 2 && coef[2 * j] != 0) score += coef[2 * j] * data.rbf(i, j);
    }
    const double margin = data.labels[i] == 0 ? score : -score, alpha = std::abs(coef[2 * i]);
    check((alpha == 2 || margin > 1 - 2e-3) && (alpha == 0 || margin < 1 + 2e-3),
          "the SVM meets its KKT conditions");
  }
  return coef;
}

Vector solve_dual_perceptron(const Data& data, Gram& gram, Team& team) {
  const Vector costs(data.rows, 1);
  Vector coef(data.rows), lag(data.rows);
  std::vector<Index> mistakes(data.rows);
  Index visits = 0;
  train_dual_perceptron(gram, {data.labels, costs, kClasses, 0},
                        {{kNaN, 2}, 5, true, false, true, 0}, {coef, lag, mistakes, visits},
                        team.control());
  check(visits == 2 * data.rows, "the perceptron makes two passes");
  return coef;
}

Vector solve_linear(const Data& data, LossKind loss, Penalty penalty, Method method, Team& team) {
  const Design design(data.matrix(), {});
  const Vector costs(data.rows, 0.5);
  Vector models(kClasses * (data.cols + 1));
  const LinearProblem problem{loss, data.labels, kClasses, costs, penalty, true, method, {1e-6}};
  for (const Report& report : train_linear(design, problem, models, {}, team)) {
    check(report.reason == StopReason::kConverged, "the linear model closes its duality gap");
  }
  return models;
}

std::vector<Vector> solve_all(const Data& data, int threads) {
  Control control;
  Team team(threads, control);
  Expression expression(data.rows, data.rows);
  const Index id =
      expression.add(Comparison(data.matrix(), data.matrix(), simd::Overlap::kProduct, true));
  expression.add(std::make_unique<Leaf>(expression.comparison(id), id,
                                        simd::Formula{simd::Profile::kExp, -data.gamma}));
  TiledGram gram(expression, team);
  check_gram(data, gram, team);
  std::vector<Vector> results{solve_dual_perceptron(data, gram, team)};
  gram.try_single_precision();
  results.push_back(solve_svm(data, gram, team));
  for (const Method method : {Method::kNewton, Method::kCoordinateDescent}) {
    results.push_back(solve_linear(data, LossKind::kSoftmax, {0, 1}, method, team));
  }
  results.push_back(solve_linear(data, LossKind::kHinge, {0, 1}, Method::kAuto, team));
  results.push_back(solve_linear(data, LossKind::kSquaredHinge, {1, 0}, Method::kAuto, team));
  return results;
}

}  // namespace

int main() {
  for (const Data& data : {Data(1500, 13, 1), Data(900, 120, 1), Data(900, 1000, 0.02)}) {
    check(solve_all(data, 1) == solve_all(data, 4), "threads do not change a bit");
  }
  std::printf("all checks hold with the %s instruction set\n", simd::ops().name);
}
