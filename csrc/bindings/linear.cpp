#include "bindings/linear.hpp"

#include "solvers/linear/linear_model.hpp"
#include "solvers/linear/passes.hpp"

namespace pylinclf::bindings {
namespace {

py::tuple train(const OwnedDesign& rows, LossKind loss, const Integers& labels, Index classes,
                const Doubles& costs, double l1, double l2, bool has_intercept, Method method,
                const std::optional<Doubles>& start, StopRule rule, bool wants_slopes,
                const Execution& execution) {
  const Design& design = rows.design;
  require(design.rows() > 0 && classes >= 2 && classes <= design.rows(),
          "there must be two classes or more, and a row for each");
  require(loss != LossKind::kSoftmax || classes > 2, "softmax needs three classes or more");
  require(l1 >= 0 && l2 >= 0 && std::isfinite(l1 + l2) && (l1 > 0 || l2 == 0 || l2 == 1),
          "the penalty is invalid");
  require(loss != LossKind::kHinge || (l1 == 0 && l2 == 1), "the hinge loss needs the L2 penalty");
  require(rule.tol >= 0, "tol must not be negative");
  const LinearProblem problem{loss,     index_view(labels, "labels", classes, design.rows()),
                              classes,  cost_view(costs, design.rows()),
                              {l1, l2}, has_intercept,
                              method,   rule};
  const ModelShape shape = design.shape(problem.outputs(), has_intercept);
  const Shape all_tables{problem.subproblems() * shape.outputs, shape.features + 1};

  // With one output, a model is its own table.
  const Output tables(all_tables, start ? finite_view(*start, "start", all_tables) : Values{});
  const Output slopes({wants_slopes ? problem.subproblems() : 0, design.rows(), shape.outputs});
  const auto reports = run(execution, [&](Team& team) {
    if (shape.outputs == 1)
      return train_linear(design, problem, tables.values, slopes.values, team);
    const Buffer<double> memory(shape.size());
    const std::span model(memory.data(), shape.size());
    table_to_model(shape, tables.values, model);
    auto result = train_linear(design, problem, model, slopes.values, team);
    model_to_table(shape, model, tables.values);
    return result;
  });
  return py::make_tuple(tables.array, slopes.array, reports);
}

// X W' + b
Doubles scores(const OwnedDesign& rows, const Doubles& coef_array, const Doubles& intercept_array,
               const Execution& execution) {
  const Design& design = rows.design;
  const Values coef = view(coef_array, "coef_", {kAnySize, design.features()});
  const Index outputs = coef_array.shape(0);
  const Values intercepts = view(intercept_array, "intercept_", {outputs});
  require(outputs > 0, "coef_ has the wrong shape");
  const Output out({design.rows(), outputs});
  run(execution, [&](Team& team) { predict_scores(design, coef, intercepts, out.values, team); });
  return out.array;
}

// The table coef' [X, 1]
Doubles weighted_sums(const OwnedDesign& rows, const Doubles& coef_array,
                      const Execution& execution) {
  const Values coef = view(coef_array, "coef", {rows.design.rows(), kAnySize});
  const ModelShape shape = rows.design.shape(coef_array.shape(1), true);
  require(shape.outputs > 0, "coef has the wrong shape");
  const Output table(table_shape(shape));
  run(execution, [&](Team& team) {
    Vector sums(shape.size());
    sum_rows(rows.design, shape, coef, sums, team);
    model_to_table(shape, sums, table.values);
  });
  return table.array;
}

// The upper triangle of [X, 1]' diag(weights) [X, 1]
Doubles weighted_gram(const OwnedDesign& rows, const Doubles& weight_array,
                      const Execution& execution) {
  const Values weights = view(weight_array, "weights", {rows.design.rows()});
  const Index side = rows.design.features() + 1;
  const Output upper({side, side});
  run(execution, [&](Team& team) {
    add_weighted_gram(rows.design, weights, upper.values, team);
    for (Index i = 0; i < side; ++i) std::fill_n(&upper.values[i * side], i, 0);
  });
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
      .def("weighted_sums", weighted_sums, "coef"_a, "execution"_a)
      .def("weighted_gram", weighted_gram, "weights"_a, "execution"_a);

  module.def("train_linear", train, "design"_a, "loss"_a, "labels"_a, "classes"_a, "costs"_a,
             "l1"_a, "l2"_a, "has_intercept"_a, "method"_a, "start"_a, "rule"_a, "wants_slopes"_a,
             "execution"_a);
}

}  // namespace pylinclf::bindings
