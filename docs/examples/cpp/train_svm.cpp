// Trains an SVM with an RBF kernel on XOR, and classifies two new points.
#include <cstdio>
#include <pylinclf/gram/tiled_gram.hpp>
#include <pylinclf/plan/svm_fit.hpp>

using namespace pylinclf;

int main() {
  const Vector points{0, 0, 1, 1, 0, 1, 1, 0}, new_points{0.9, 0.8, 0.1, 0.9};
  const std::vector<Index> labels{0, 0, 1, 1};
  const Matrix train = dense_matrix(points, 2), test = dense_matrix(new_points, 2);
  Control control;
  Team team(/*threads=*/2, control);

  const Expression kernel = rbf_kernel(train, train, /*gamma=*/1);
  TiledGram gram(kernel, team);
  const Vector C(train.rows, 10);
  const SvmProblem problem{
      .machine = Machine::kClassifier, .labels = labels, .bounds = C, .rule = {.tol = 1e-3}};
  const SvmModel model = fit(gram, problem, team);

  // The decision is K[test, train] @ coef + intercept, and is positive for class 0.
  const Expression test_kernel = rbf_kernel(test, train, /*gamma=*/1);
  Vector decisions(test.rows, model.intercepts[0]);
  TiledGram(test_kernel, team)
      .product(index_range(0, test.rows), index_range(0, train.rows), model.coef, 1,
               Precision::kDouble, decisions);
  std::printf("decisions: %.2f %.2f\n", decisions[0], decisions[1]);

  const bool is_right = decisions[0] > 0 && decisions[1] < 0;
  return model.reports[0].reason == StopReason::kConverged && is_right ? 0 : 1;
}
