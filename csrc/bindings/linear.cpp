#include "linear.hpp"

#include "../design/passes.hpp"
#include "../design/prediction.hpp"
#include "../solvers/linear/linear_model.hpp"

namespace pylinclf::bindings {
namespace {

// The starts, rows and class factors of a LabelSets.
using LabelSetArrays = std::tuple<Integers, Integers, Doubles>;

py::tuple call_train_linear(const OwnedDesign& rows, LossKind loss, const Integers& labels,
                            Index classes, const Doubles& costs, double l1, double l2,
                            bool has_intercept, Method method, const std::optional<Doubles>& start,
                            StopRule rule, bool wants_slopes, const Execution& execution,
                            const std::optional<LabelSetArrays>& label_sets,
                            const RealTargetArrays& real, const std::optional<Doubles>& scales) {
  const Design& design = rows.design;
  LinearProblem problem{
      loss, labelled_rows(labels, classes, costs, real), {l1, l2}, has_intercept, method, rule};
  if (label_sets) {
    const auto& [starts, members, factors] = *label_sets;
    problem.label_sets = {view(starts, "starts"), view(members, "rows"),
                          view(factors, "factors", {kAnySize, 2})};
  }
  if (scales) problem.scales = view(*scales, "scales");
  // This comes before the outputs are sized by it.
  require_row_for_each_class(classes, label_sets || real ? 2 : design.rows());
  const Shape shape{problem.all_outputs(), design.features() + 1};
  const Output table({problem.steps() * shape[0], shape[1]},
                     start ? view(*start, "start", shape) : Values{});
  const Output slopes({wants_slopes ? problem.steps() * problem.subproblems() : 0, design.rows(),
                       problem.outputs()});
  const auto reports = run(execution, [&](Team& team) {
    return train_linear(design, problem, table.values, slopes.values, team);
  });
  return py::make_tuple(table.array, slopes.array, reports);
}

// coef_ and intercept_, read in place in either order.
struct OwnedModel {
  OwnedModel(const py::array& coef, const Doubles& intercepts, Index features) {
    const bool is_transposed = coef.ndim() == 2 && !(coef.flags() & py::array::c_style) &&
                               (coef.flags() & py::array::f_style);
    weights = is_transposed ? Doubles(coef.attr("T")) : Doubles(coef);
    model = {view(weights, "coef_",
                  is_transposed ? Shape{features, kAnySize} : Shape{kAnySize, features}),
             is_transposed, view(intercepts, "intercept_", {coef.shape(0)})};
  }

  Doubles weights;
  FittedModel model;
};

Doubles scores(const Design& design, const py::array& coef, const Doubles& intercepts,
               const Execution& execution) {
  const OwnedModel owned(coef, intercepts, design.features());
  const Output out({design.rows(), coef.shape(0)});
  run(execution, [&](Team& team) { predict_scores(design, owned.model, out.values, team); });
  return out.array;
}

Doubles design_scores(const OwnedDesign& rows, const py::array& coef, const Doubles& intercepts,
                      const Execution& execution) {
  return scores(rows.design, coef, intercepts, execution);
}

// Scores need neither sorted nor distinct indices, and this Matrix reaches nothing else.
Doubles csr_scores(const py::array& data, const py::array& indices, const py::array& indptr,
                   Index cols, const py::array& coef, const Doubles& intercepts,
                   const Execution& execution) {
  const Matrix matrix = csr_view(data, indices, indptr, cols, IndexOrder::kAny);
  return scores(Design(matrix, {}), coef, intercepts, execution);
}

Integers winners(const OwnedDesign& rows, const py::array& coef, const Doubles& intercepts,
                 const Execution& execution) {
  const OwnedModel owned(coef, intercepts, rows.design.features());
  const Output<Index> out({rows.design.rows()});
  run(execution, [&](Team& team) { predict_winners(rows.design, owned.model, out.values, team); });
  return out.array;
}

Doubles call_group_sums(const OwnedDesign& rows, const Doubles& weight_array,
                        const Integers& start_array, const Integers& member_array,
                        const Execution& execution) {
  const Values weights = view(weight_array, "weights");
  const Indices starts = view(start_array, "starts"), members = view(member_array, "rows");
  const Output table({std::ssize(starts) - 1, rows.design.features() + 1});
  run(execution,
      [&](Team& team) { group_sums(rows.design, weights, starts, members, table.values, team); });
  return table.array;
}

Doubles call_row_products(const OwnedDesign& rows, const Execution& execution) {
  const Output upper({rows.design.rows(), rows.design.rows()});
  run(execution, [&](Team& team) { row_products(rows.design, upper.values, team); });
  return upper.array;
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
      .value("SQUARED", LossKind::kSquared)
      .value("TUBE", LossKind::kTube)
      .value("SQUARED_TUBE", LossKind::kSquaredTube);
  py::enum_<Method>(module, "Method")
      .value("AUTO", Method::kAuto)
      .value("COORDINATE_DESCENT", Method::kCoordinateDescent)
      .value("NEWTON", Method::kNewton);

  py::class_<OwnedDesign>(module, "Design")
      .def(py::init<const OwnedMatrix&, const Doubles&>(), "rows"_a, "centre"_a)
      .def("scores", design_scores, "coef"_a, "intercepts"_a, "execution"_a)
      .def("winners", winners, "coef"_a, "intercepts"_a, "execution"_a)
      .def("group_sums", call_group_sums, "weights"_a, "starts"_a, "rows"_a, "execution"_a)
      .def("row_products", call_row_products, "execution"_a)
      .def("weighted_sums", call_weighted_sums, "coef"_a, "execution"_a)
      .def("weighted_gram", call_weighted_gram, "weights"_a, "execution"_a);

  module.def("train_linear", call_train_linear, py::kw_only(), "design"_a, "loss"_a, "labels"_a,
             "classes"_a, "costs"_a, "l1"_a, "l2"_a, "has_intercept"_a, "method"_a, "start"_a,
             "rule"_a, "wants_slopes"_a, "execution"_a, "label_sets"_a = py::none(),
             "real"_a = py::none(), "scales"_a = py::none());
  module.def("csr_scores", csr_scores, py::kw_only(), "data"_a, "indices"_a, "indptr"_a, "cols"_a,
             "coef"_a, "intercepts"_a, "execution"_a);
}

}  // namespace pylinclf::bindings
