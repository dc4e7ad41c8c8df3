#include "design.hpp"

#include "../design/passes.hpp"
#include "../model/linear_model.hpp"
#include "../problem/centring.hpp"
#include "../problem/labels.hpp"
#include "../problem/target_units.hpp"
#include "../problem/used_columns.hpp"

namespace pylinclf::bindings {
namespace {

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

// The columns that are left and the new indices, or None if all are left.
py::object call_used_columns(const OwnedMatrix& matrix) {
  const UsedColumns used(matrix.view);
  if (used.columns().empty()) return py::none();
  return py::make_tuple(Integers(used.columns().size(), used.columns().data()),
                        Array<Column>(used.indices().size(), used.indices().data()));
}

}  // namespace

void bind_design(py::module_& module) {
  py::class_<OwnedDesign>(module, "Design")
      .def(py::init<const OwnedMatrix&, const Doubles&>(), "rows"_a, "centre"_a)
      .def("scores", design_scores, "coef"_a, "intercepts"_a, "execution"_a)
      .def("winners", winners, "coef"_a, "intercepts"_a, "execution"_a)
      .def("group_sums", call_group_sums, "weights"_a, "starts"_a, "rows"_a, "execution"_a)
      .def("row_products", call_row_products, "execution"_a)
      .def("weighted_sums", call_weighted_sums, "coef"_a, "execution"_a)
      .def("weighted_gram", call_weighted_gram, "weights"_a, "execution"_a);

  module.def("used_columns", call_used_columns, "rows"_a);
  module.def("find_centre", [](const OwnedMatrix& rows, const Doubles& weights) {
    return to_array(find_centre(rows.view, view(weights, "weights")));
  });
  module.def("encode_labels", [](const Integers& labels) {
    Integers codes(labels.size());
    const auto classes =
        encode_labels(view(labels, "y"), {codes.mutable_data(), size_t(codes.size())});
    return py::make_tuple(copied(classes), codes);
  });
  module.def("target_units", [](Vector targets, bool has_intercept) {
    const TargetUnits units = TargetUnits::of(std::move(targets), has_intercept);
    return std::pair(units.centre, units.spread);
  });
  module.def("csr_scores", csr_scores, py::kw_only(), "data"_a, "indices"_a, "indptr"_a, "cols"_a,
             "coef"_a, "intercepts"_a, "execution"_a);
}

}  // namespace pylinclf::bindings
