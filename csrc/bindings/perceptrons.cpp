#include "../solvers/kernel/dual_perceptron.hpp"
#include "../solvers/linear/perceptron.hpp"
#include "design.hpp"
#include "gram.hpp"

namespace pylinclf::bindings {
namespace {

py::tuple call_train_perceptron(const OwnedDesign& rows, const Integers& labels, Index classes,
                                const Doubles& costs, const PerceptronOptions& options,
                                const Doubles& model_start, const Doubles& lag_start,
                                const Integers& visit_start, const Execution& execution) {
  const LabelledRows labelled = labelled_rows(labels, classes, costs);
  const Index count = output_count(classes), size = rows.design.features() + 1;
  const Shape shape{count, size}, lag_shape{count, options.averages ? size : 0};
  const Output models(shape, view(model_start, "coef_", shape));
  const Output lags(lag_shape, view(lag_start, "the running average", lag_shape));
  const Output<Index> visits({count}, view(visit_start, "visits", {count}));
  const PerceptronState state{models.values, lags.values, visits.values};
  const auto reports = run(execution, [&](Team& team) {
    return train_perceptron(rows.design, labelled, options, state, team);
  });
  return py::make_tuple(models.array, lags.array, visits.array, reports);
}

// The new coef_, or None if the old one has been edited.
py::object call_advance_mean(const Doubles& coef, const Doubles& model_array,
                             const Doubles& lag_array, const Integers& visit_array,
                             const Integers& later_array, const Execution& execution) {
  const Values means = view(coef, "coef_", {kAnySize, kAnySize});
  const Index count = coef.shape(0), size = coef.shape(1);
  const Values models = view(model_array, "coef_", {count, size + 1});
  const Values lags = view(lag_array, "the running average", {count, size + 1});
  const Indices visits = view(visit_array, "visits", {count}),
                later = view(later_array, "visits", {count});
  Doubles advanced({count, size});
  const std::span out(advanced.mutable_data(), advanced.size());
  std::atomic<bool> is_edited = false;
  run(execution, [&](Team& team) {
    team.run(count, kScalarCost * means.size(), [&](Index k) {
      if (!advance_mean(means.subspan(k * size, size), models.subspan(k * (size + 1)),
                        lags.subspan(k * (size + 1)), visits[k], later[k], out.subspan(k * size)))
        is_edited = true;
    });
  });
  return is_edited ? py::none() : py::object(advanced);
}

py::tuple call_train_dual_perceptron(const OwnedExpression& expression, const Integers& labels,
                                     Index classes, const Doubles& costs,
                                     const PerceptronOptions& options, const Doubles& start,
                                     Index cache_bytes, const Execution& execution) {
  const LabelledRows labelled = labelled_rows(labels, classes, costs);
  const Shape shape{output_count(classes), expression.rows()};
  const Output coef(shape, view(start, "dual_coef_", shape)), lags(shape);
  const Output<Index> mistakes(shape), visits({shape[0]});
  const DualPerceptronState state{coef.values, lags.values, mistakes.values, visits.values};
  const auto reports = run_on_gram(expression, execution, [&](Gram& gram, Team& team) {
    return train_dual_perceptron(gram, labelled, options, state, cache_bytes, team);
  });
  return py::make_tuple(coef.array, lags.array, mistakes.array, visits.array, reports);
}

}  // namespace

void bind_perceptrons(py::module_& module) {
  py::class_<PerceptronOptions>(module, "PerceptronOptions")
      .def(py::init<StopRule, Index, bool, bool, bool, uint64_t>(), py::kw_only(), "rule"_a,
           "patience"_a, "has_intercept"_a, "averages"_a, "shuffles"_a, "seed"_a);
  module.def("train_perceptron", call_train_perceptron, py::kw_only(), "design"_a, "labels"_a,
             "classes"_a, "costs"_a, "options"_a, "models"_a, "lags"_a, "visits"_a, "execution"_a);
  module.def("advance_mean", call_advance_mean, "coef"_a, "models"_a, "lags"_a, "visits"_a,
             "later_visits"_a, "execution"_a);
  module.def("train_dual_perceptron", call_train_dual_perceptron, py::kw_only(), "expression"_a,
             "labels"_a, "classes"_a, "costs"_a, "options"_a, "start"_a, "cache_bytes"_a,
             "execution"_a);
}

}  // namespace pylinclf::bindings
