#include "../plan/linear_fit.hpp"
#include "../plan/linear_route.hpp"
#include "penalty.hpp"
#include "study.hpp"

namespace pylinclf::bindings {
namespace {

// The starts, rows and class factors of a LabelSets.
using LabelSetArrays = std::optional<std::tuple<Integers, Integers, Doubles>>;

// A LinearProblem, as the arrays that it points into.
struct OwnedLinearProblem {
  LossKind loss;
  Integers labels;
  Index classes;
  Doubles costs;
  LabelSetArrays label_sets;
  RealTargetArrays real;
  double l1, l2;
  bool has_intercept;
  StopRule rule;
  Vector scales;
  std::optional<Doubles> start;
  std::string method;
  bool is_hard, wants_slopes;
  std::vector<FeaturePenalty> features;

  LinearProblem viewed() const {
    LinearProblem problem{
        loss, labelled_rows(labels, classes, costs, real), {l1, l2, features}, has_intercept, rule};
    if (label_sets) {
      const auto& [starts, members, factors] = *label_sets;
      problem.label_sets = {view(starts, "starts"), view(members, "rows"),
                            view(factors, "factors", {kAnySize, 2})};
    }
    if (start) problem.start = view(*start, "start", {kAnySize, kAnySize});
    problem.scales = scales;
    problem.method = method;
    problem.is_hard = is_hard;
    problem.wants_slopes = wants_slopes;
    return problem;
  }
};

void set_features(OwnedLinearProblem& problem, const Doubles& table) {
  problem.features = feature_penalties(table);
}

// For each problem, the parts of its LinearModel.
py::list call_fit_linear(const OwnedMatrix& rows, const std::vector<OwnedLinearProblem*>& given,
                         const Execution& execution, const py::object& require_memory) {
  std::vector<LinearProblem> problems;
  for (const OwnedLinearProblem* each : given) problems.push_back(each->viewed());
  const auto guard = [&](double bytes) {
    const WithGil acquired;
    call_python(require_memory, bytes);
  };
  std::vector<LinearModel> models =
      run(execution, [&](Team& team) { return fit_many(rows.view, problems, team, guard); });
  py::list parts;
  for (size_t k = 0; k < models.size(); ++k) {
    auto& [columns, tables, slopes, reports] = models[k];
    const Index steps = problems[k].steps(), used = std::ssize(columns);
    const Shape shape{steps, problems[k].all_outputs(), (used ? used : rows.view.cols) + 1};
    const auto unless_empty = [](auto& values) -> py::object {
      const Shape size{std::ssize(values)};
      return values.empty() ? py::object(py::none()) : to_array(std::move(values), size);
    };
    parts.append(py::make_tuple(unless_empty(columns), to_array(std::move(tables), shape),
                                unless_empty(slopes), std::move(reports)));
  }
  return parts;
}

}  // namespace

void bind_linear(py::module_& module) {
  py::enum_<LossKind> losses(module, "Loss");
  for (const LossTraits& loss : all_losses()) losses.value(loss.name, loss.kind);
  py::class_<OwnedLinearProblem>(module, "LinearProblem")
      .def(py::init<LossKind, Integers, Index, Doubles, LabelSetArrays, RealTargetArrays, double,
                    double, bool, StopRule, Vector, std::optional<Doubles>, std::string, bool,
                    bool>())
      .def("set_features", set_features);
  module.def("fit_linear", call_fit_linear, "rows"_a, "problems"_a, "execution"_a,
             "require_memory"_a);
  py::class_<OwnedStudy>(module, "Study")
      .def(py::init<OwnedMatrix, Integers, Integers, Doubles, Doubles, Doubles, Integers, Integers,
                    bool, bool>(),
           py::kw_only(), "X"_a, "set_starts"_a, "labels"_a, "values"_a, "counts"_a, "factors"_a,
           "test_starts"_a, "tests"_a, "subtracts_mean"_a, "divides_by_deviation"_a);
  module.def("run_linear_study", [](const OwnedStudy& study, const OwnedLinearProblem& given,
                                    const Execution& execution) {
    const LinearProblem problem = given.viewed();
    return study.scores(problem.all_outputs(), execution, [&](const Study& own, Team& team) {
      return run_study(own, problem, team);
    });
  });
  module.def("gains_together", [](const OwnedMatrix& rows, const OwnedLinearProblem& given,
                                  Index count, const Execution& execution) {
    const LinearProblem problem = given.viewed();
    return run(execution,
               [&](Team& team) { return gains_together(rows.view, problem, count, team); });
  });
  module.def("prefers_lapack", [](const OwnedMatrix& rows, const OwnedLinearProblem& given) {
    const LinearProblem problem = given.viewed();
    require_size(problem.rows.costs, rows.view.rows, "C times the weights");
    return prefers_lapack(Design(rows.view, {}), problem);
  });
}

}  // namespace pylinclf::bindings
