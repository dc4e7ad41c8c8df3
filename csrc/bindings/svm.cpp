#include "bindings/gram.hpp"
#include "solvers/svm/linear_gram.hpp"
#include "solvers/svm/one_vs_one.hpp"

namespace pylinclf::bindings {
namespace {

void require_class_count(Index classes) {
  require(classes >= 2 && classes <= (1 << 20), "one-vs-one takes from 2 to 2^20 classes");
}

py::tuple train_svm(const OwnedExpression& expression, const Integers& labels, Index classes,
                    const Doubles& bounds, const Doubles& scales,
                    const std::optional<Doubles>& start, StopRule rule, Index cache_bytes,
                    bool shrinking, const OwnedMatrix* linear_rows, const Execution& execution) {
  expression.require_square();
  require_class_count(classes);
  const Index rows = expression.rows(), pairs = pair_count(classes);
  const SvmProblem problem{index_view(labels, "labels", classes, rows),
                           classes,
                           view(bounds, "bounds", {rows}),
                           finite_view(scales, "scales", {kAnySize}),
                           rule,
                           cache_bytes,
                           shrinking};
  const Index steps = std::ssize(problem.scales);
  require(std::ranges::all_of(problem.bounds, [](double bound) { return bound >= 0; }),
          "bounds must not be negative");
  require(steps > 0 && std::ranges::min(problem.scales) > 0, "scales must be positive");
  require(rule.tol > 0 && cache_bytes >= 0, "tol and the cache size must be positive");
  require(!linear_rows || linear_rows->view.rows == rows,
          "the rows do not match the kernel matrix");

  const Output coef({steps, rows, classes - 1},
                    start ? finite_view(*start, "start", {rows, classes - 1}) : Values{});
  const Output intercepts({steps, pairs}), margins({steps, pairs});
  std::vector<Report> reports(steps * pairs);
  const SvmSolution solution{coef.values, intercepts.values, margins.values, reports};
  run_on_gram(expression, execution, [&](TiledGram& gram, Team& team) {
    // X (X' coef) passes through a whole weight vector, which hashed features make too long.
    if (linear_rows && linear_rows->view.cols <= stored_entries(linear_rows->view)) {
      const Design design(linear_rows->view, {});
      LinearGram linear(gram, design, team);
      return train_one_vs_one(linear, problem, solution, team);
    }
    gram.try_single_precision();
    train_one_vs_one(gram, problem, solution, team);
  });
  return py::make_tuple(coef.array, intercepts.array, margins.array, std::move(reports));
}

Doubles pair_decisions(const OwnedExpression& expression, const Integers& row_array,
                       const Integers& support_array, const Integers& class_size_array,
                       const Doubles& coef_array, const Execution& execution) {
  const Indices rows = index_view(row_array, "rows", expression.rows());
  const Indices support = index_view(support_array, "support_", expression.cols());
  const Indices class_sizes = index_view(class_size_array, "n_support_", std::ssize(support) + 1);
  const Index classes = std::ssize(class_sizes);
  require_class_count(classes);
  require(std::accumulate(class_sizes.begin(), class_sizes.end(), Index{0}) == std::ssize(support),
          "n_support_ does not add up to the number of support vectors");
  const Values coef = finite_view(coef_array, "dual_coef_", {std::ssize(support), classes - 1});
  const Output decisions({std::ssize(rows), pair_count(classes)});
  run_on_gram(expression, execution, [&](Gram& gram, Team& team) {
    add_pair_decisions(gram, rows, support, class_sizes, coef, decisions.values, team);
  });
  return decisions.array;
}

py::tuple tally(const Doubles& decision_array, Index classes) {
  require_class_count(classes);
  const Values decisions = view(decision_array, "the decisions", {kAnySize, pair_count(classes)});
  const Output votes({decision_array.shape(0), classes}), sums({decision_array.shape(0), classes});
  tally_votes(decisions, classes, votes.values, sums.values);
  return py::make_tuple(votes.array, sums.array);
}

}  // namespace

void bind_svm(py::module_& module) {
  module.def("train_svm", train_svm, "expression"_a, "labels"_a, "classes"_a, "bounds"_a,
             "scales"_a, "start"_a, "rule"_a, "cache_bytes"_a, "shrinking"_a, "linear_rows"_a,
             "execution"_a);
  module.def("pair_decisions", pair_decisions, "expression"_a, "rows"_a, "support"_a,
             "class_sizes"_a, "coef"_a, "execution"_a);
  module.def("tally_votes", tally, "decisions"_a, "classes"_a);
}

}  // namespace pylinclf::bindings
