#include "../solvers/kernel/kernel_logistic.hpp"
#include "design.hpp"
#include "gram.hpp"

namespace pylinclf::bindings {
namespace {

py::tuple call_train_kernel_logistic(const OwnedExpression& expression, const Integers& labels,
                                     Index classes, const Doubles& costs, bool has_intercept,
                                     const Integers& landmarks, const OwnedDesign& basis,
                                     const OwnedDesign& features, const Doubles& coef_start,
                                     const Doubles& intercept_start, StopRule rule,
                                     Index cache_bytes, bool starts_quick,
                                     const Execution& execution) {
  const KernelLogisticProblem problem{labelled_rows(labels, classes, costs),
                                      has_intercept,
                                      {view(landmarks, "landmarks"), basis.design, features.design},
                                      rule,
                                      cache_bytes,
                                      starts_quick};
  const Index rows = expression.rows(), outputs = output_count(classes);
  const Output coef({rows, outputs}, view(coef_start, "dual_coef_", {rows, outputs}));
  const Output intercepts({outputs}, view(intercept_start, "intercept_", {outputs}));
  const Report report = run_on_gram(expression, execution, [&](TiledGram& gram, Team& team) {
    return train_kernel_logistic(gram, problem, coef.values, intercepts.values, team);
  });
  return py::make_tuple(coef.array, intercepts.array, report);
}

}  // namespace

void bind_kernel_logistic(py::module_& module) {
  module.def("train_kernel_logistic", call_train_kernel_logistic, py::kw_only(), "expression"_a,
             "labels"_a, "classes"_a, "costs"_a, "has_intercept"_a, "landmarks"_a, "basis"_a,
             "features"_a, "coef"_a, "intercepts"_a, "rule"_a, "cache_bytes"_a, "starts_quick"_a,
             "execution"_a);
}

}  // namespace pylinclf::bindings
