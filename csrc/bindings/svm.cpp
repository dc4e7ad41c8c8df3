#include "../solvers/svm/one_vs_one.hpp"
#include "gram.hpp"

namespace pylinclf::bindings {
namespace {

py::tuple call_train_svm(const OwnedExpression& expression, const Integers& labels, Index classes,
                         const Doubles& bounds, const Doubles& scales,
                         const std::optional<Doubles>& start, StopRule rule, Index cache_bytes,
                         bool shrinking, const OwnedMatrix* linear_rows,
                         const Execution& execution) {
  const SvmProblem problem{view(labels, "labels"),
                           classes,
                           view(bounds, "bounds"),
                           view(scales, "scales"),
                           rule,
                           cache_bytes,
                           shrinking};
  const Index rows = expression.rows(), pairs = checked_pair_count(classes);
  const Index steps = std::ssize(problem.scales);
  const Output coef({steps, rows, classes - 1},
                    start ? view(*start, "start", {rows, classes - 1}) : Values{});
  const Output intercepts({steps, pairs}), margins({steps, pairs});
  std::vector<Report> reports(steps * pairs);
  const SvmSolution solution{coef.values, intercepts.values, margins.values, reports};
  run_on_gram(expression, execution, [&](TiledGram& gram, Team& team) {
    train_svm(gram, problem, solution, team, linear_rows ? &linear_rows->view : nullptr);
  });
  return py::make_tuple(coef.array, intercepts.array, margins.array, std::move(reports));
}

Doubles call_pair_decisions(const OwnedExpression& expression, const Integers& row_array,
                            const Integers& support_array, const Integers& class_size_array,
                            const Doubles& coef_array, const Execution& execution) {
  const Indices rows = view(row_array, "rows"), support = view(support_array, "support_");
  const Indices class_sizes = view(class_size_array, "n_support_");
  const Index classes = std::ssize(class_sizes);
  const Output decisions({std::ssize(rows), checked_pair_count(classes)});
  const Values coef = view(coef_array, "dual_coef_", {kAnySize, classes - 1});
  run_on_gram(expression, execution, [&](TiledGram& gram, Team& team) {
    add_pair_decisions(gram, rows, support, class_sizes, coef, decisions.values, team);
  });
  return decisions.array;
}

py::tuple call_tally_votes(const Doubles& decision_array, Index classes) {
  const Values decisions =
      view(decision_array, "the decisions", {kAnySize, checked_pair_count(classes)});
  const Output votes({decision_array.shape(0), classes}), sums({decision_array.shape(0), classes});
  tally_votes(decisions, classes, votes.values, sums.values);
  return py::make_tuple(votes.array, sums.array);
}

}  // namespace

void bind_svm(py::module_& module) {
  module.def("train_svm", call_train_svm, py::kw_only(), "expression"_a, "labels"_a, "classes"_a,
             "bounds"_a, "scales"_a, "start"_a, "rule"_a, "cache_bytes"_a, "shrinking"_a,
             "linear_rows"_a, "execution"_a);
  module.def("pair_decisions", call_pair_decisions, py::kw_only(), "expression"_a, "rows"_a,
             "support"_a, "class_sizes"_a, "coef"_a, "execution"_a);
  module.def("tally_votes", call_tally_votes, "decisions"_a, "classes"_a);
}

}  // namespace pylinclf::bindings
