#include "linear.hpp"

#include "../design/passes.hpp"
#include "../solvers/linear/linear_model.hpp"

namespace pylinclf::bindings {
namespace {

py::tuple call_train_linear(const OwnedDesign& rows, LossKind loss, const Integers& labels,
                            Index classes, const Doubles& costs, double l1, double l2,
                            bool has_intercept, Method method, const std::optional<Doubles>& start,
                            StopRule rule, bool wants_slopes, const Execution& execution) {
  const Design& design = rows.design;
  require_row_for_each_class(classes, design.rows());  // before the outputs are sized by it
  const LinearProblem problem{
      loss, labelled_rows(labels, classes, costs), {l1, l2}, has_intercept, method, rule};
  const Shape shape{output_count(classes), design.features() + 1};
  const Output table(shape, start ? view(*start, "start", shape) : Values{});
  const Output slopes({wants_slopes ? problem.subproblems() : 0, design.rows(), problem.outputs()});
  const auto reports = run(execution, [&](Team& team) {
    return train_linear(design, problem, table.values, slopes.values, team);
  });
  return py::make_tuple(table.array, slopes.array, reports);
}

// X W' + b
Doubles scores(const OwnedDesign& rows, const Doubles& coef_array, const Doubles& intercept_array,
               const Execution& execution) {
  const Design& design = rows.design;
  const Values coef = view(coef_array, "coef_", {kAnySize, design.features()});
  const Index outputs = coef_array.shape(0);
  const Values intercepts = view(intercept_array, "intercept_", {outputs});
  const Output out({design.rows(), outputs});
  run(execution, [&](Team& team) { predict_scores(design, coef, intercepts, out.values, team); });
  return out.array;
}

// The table coef' [X, 1]
Doubles call_weighted_sums(const OwnedDesign& rows, const Doubles& coef_array,
                           const Execution& execution) {
  const Values coef = view(coef_array, "coef", {rows.design.rows(), kAnySize});
  const Index outputs = coef_array.shape(1);
  const Output table({outputs, rows.design.features() + 1});
  run(execution,
      [&](Team& team) { weighted_sums(rows.design, coef, outputs, table.values, team); });
  return table.array;
}

// The upper triangle of [X, 1]' diag(weights) [X, 1]
Doubles call_weighted_gram(const OwnedDesign& rows, const Doubles& weight_array,
                           const Execution& execution) {
  const Values weights = view(weight_array, "weights", {rows.design.rows()});
  const Index side = rows.design.features() + 1;
  const Output upper({side, side});
  run(execution, [&](Team& team) { weighted_gram(rows.design, weights, upper.values, team); });
  return upper.array;
}

}  // namespace

void bind_linear(py::module_& module) {
  py::enum_<LossKind>(module, "Loss")
      .value("LOGISTIC", LossKind::kLogistic)
      .value("SOFTMAX", LossKind::kSoftmax)
      .value("HINGE", LossKind::kHinge)
      .value("SQUARED_HINGE", LossKind::kSquaredHinge)
      .value("SQUARED", LossKind::kSquared);
  py::enum_<Method>(module, "Method")
      .value("AUTO", Method::kAuto)
      .value("COORDINATE_DESCENT", Method::kCoordinateDescent)
      .value("NEWTON", Method::kNewton);

  py::class_<OwnedDesign>(module, "Design")
      .def(py::init<const OwnedMatrix&, const Doubles&>(), "rows"_a, "centre"_a)
      .def("scores", scores, "coef"_a, "intercepts"_a, "execution"_a)
      .def("weighted_sums", call_weighted_sums, "coef"_a, "execution"_a)
      .def("weighted_gram", call_weighted_gram, "weights"_a, "execution"_a);

  module.def("train_linear", call_train_linear, py::kw_only(), "design"_a, "loss"_a, "labels"_a,
             "classes"_a, "costs"_a, "l1"_a, "l2"_a, "has_intercept"_a, "method"_a, "start"_a,
             "rule"_a, "wants_slopes"_a, "execution"_a);
}

}  // namespace pylinclf::bindings
