#include "../plan/svm_fit.hpp"
#include "../solvers/svm/voting.hpp"
#include "gram.hpp"
#include "study.hpp"

namespace pylinclf::bindings {
namespace {

// An SvmProblem, as the arrays that it points into.
struct OwnedSvmProblem {
  Machine machine;
  Integers labels;
  Index classes;
  RealTargetArrays real;
  Doubles bounds;
  std::optional<double> nu;
  StopRule rule;
  Vector scales;
  std::optional<Doubles> start;
  std::optional<OwnedMatrix> linear_rows;
  Index cache_bytes;
  bool shrinking;

  SvmProblem viewed() const {
    const LabelledRows rows = labelled_rows(labels, classes, bounds, real);
    return {machine,
            rows.labels,
            classes,
            rows.real,
            rows.costs,
            nu,
            rule,
            scales,
            start ? view(*start, "start", {kAnySize, classes - 1}) : Values{},
            linear_rows ? &linear_rows->view : nullptr,
            cache_bytes,
            shrinking};
  }
};

// For each problem, the parts of its SvmModel.
py::list call_fit_svm(const OwnedExpression& kernel, const std::vector<OwnedSvmProblem*>& given,
                      const Execution& execution) {
  std::vector<SvmProblem> problems;
  for (const OwnedSvmProblem* each : given) problems.push_back(each->viewed());
  std::vector<SvmModel> models = run_on_gram(
      kernel, execution, [&](Gram& gram, Team& team) { return fit_many(gram, problems, team); });
  py::list parts;
  for (size_t k = 0; k < models.size(); ++k) {
    auto& [coef, intercepts, squared_norms, reports, weights] = models[k];
    const Index steps = problems[k].steps(), classes = problems[k].classes;
    const Index pairs = pair_count(classes), features = weights.size() / (steps * pairs);
    parts.append(
        py::make_tuple(to_array(std::move(coef), {steps, kernel.rows(), classes - 1}),
                       to_array(std::move(intercepts), {steps, pairs}),
                       to_array(std::move(squared_norms), {steps, pairs}), std::move(reports),
                       features ? py::object(to_array(std::move(weights), {steps, pairs, features}))
                                : py::none()));
  }
  return parts;
}

Doubles call_run_svm_study(const OwnedStudy& study, const OwnedSvmProblem& given,
                           simd::Formula formula, bool is_distance, bool is_stored,
                           bool is_over_columns, bool is_over_variance, const Doubles& weights,
                           const Execution& execution) {
  const SvmProblem problem = given.viewed();
  const StudyKernel kernel{formula,         is_distance,      is_stored,
                           is_over_columns, is_over_variance, view(weights, "weights")};
  return study.scores(
      checked_pair_count(problem.classes), execution,
      [&](const Study& own, Team& team) { return run_study(own, problem, kernel, team); });
}

py::tuple call_support_of(const Doubles& coef_array, const Integers& labels) {
  const Values coef = view(coef_array, "coef", {kAnySize, kAnySize});
  const Index others = coef_array.shape(1);
  auto [rows, sizes, kept] = support_of(coef, view(labels, "labels"), others + 1);
  return py::make_tuple(copied(rows), copied(sizes),
                        to_array(std::move(kept), {std::ssize(rows), others}));
}

// Puts a question about a kernel matrix to the plan.
template <auto question, class Argument>
bool ask_plan(const OwnedExpression& kernel, Argument argument) {
  Control control;
  Team team(1, control);
  return question(TiledGram(kernel, team), argument);
}

// A fitted machine, bound to new rows.
struct BoundMachine {
  py::object expression;
  Integers support, class_sizes;
  Doubles coef, intercepts;
  Execution execution;

  const OwnedExpression& kernel() const { return expression.cast<const OwnedExpression&>(); }

  PairwiseModel model() const {
    const Indices sizes = view(class_sizes, "n_support_");
    return {view(support, "support_"), sizes,
            view(coef, "dual_coef_", {kAnySize, std::ssize(sizes) - 1}),
            view(intercepts, "intercept_")};
  }

  Doubles decisions(const Integers& row_array) const {
    const Indices rows = view(row_array, "rows");
    const Output out({std::ssize(rows), checked_pair_count(class_sizes.size())});
    run_on_gram(kernel(), execution, [&, fitted = model()](TiledGram& gram, Team& team) {
      pair_decisions(gram, rows, fitted, out.values, team);
    });
    return out.array;
  }

  std::optional<Integers> winners() const {
    const Output<Index> out({kernel().rows()});
    const bool are_found =
        run_on_gram(kernel(), execution, [&, fitted = model()](TiledGram& gram, Team& team) {
          return clear_winners(gram, fitted, out.values, team);
        });
    return are_found ? std::optional(out.array) : std::nullopt;
  }
};

py::tuple call_tally_votes(const Doubles& decision_array, Index classes) {
  const Values decisions =
      view(decision_array, "the decisions", {kAnySize, checked_pair_count(classes)});
  const Output votes({decision_array.shape(0), classes}), sums({decision_array.shape(0), classes});
  tally_votes(decisions, classes, votes.values, sums.values);
  return py::make_tuple(votes.array, sums.array);
}

}  // namespace

void bind_svm(py::module_& module) {
  py::enum_<Machine>(module, "Machine")
      .value("CLASSIFIER", Machine::kClassifier)
      .value("REGRESSOR", Machine::kRegressor)
      .value("ONE_CLASS", Machine::kOneClass);
  py::class_<OwnedSvmProblem>(module, "SvmProblem")
      .def(py::init<Machine, Integers, Index, RealTargetArrays, Doubles, std::optional<double>,
                    StopRule, Vector, std::optional<Doubles>, std::optional<OwnedMatrix>, Index,
                    bool>());
  module.def("fit_svm", call_fit_svm, "expression"_a, "problems"_a, "execution"_a);
  module.def("run_svm_study", call_run_svm_study, py::kw_only(), "study"_a, "problem"_a,
             "formula"_a, "is_distance"_a, "is_stored"_a, "is_over_columns"_a, "is_over_variance"_a,
             "weights"_a, "execution"_a);
  module.def("support_of", call_support_of);
  module.def("prefers_stored_matrix", ask_plan<prefers_stored_matrix, Index>);
  module.def("prefers_shared_matrix", ask_plan<prefers_shared_matrix, double>);
  py::class_<BoundMachine>(module, "BoundMachine")
      .def(py::init<py::object, Integers, Integers, Doubles, Doubles, Execution>(), py::kw_only(),
           "expression"_a, "support"_a, "class_sizes"_a, "coef"_a, "intercepts"_a, "execution"_a)
      .def("decisions", &BoundMachine::decisions, "rows"_a)
      .def("clear_winners", &BoundMachine::winners);
  module.def("tally_votes", call_tally_votes, "decisions"_a, "classes"_a);
}

}  // namespace pylinclf::bindings
