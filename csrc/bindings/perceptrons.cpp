#include "bindings/gram.hpp"
#include "bindings/linear.hpp"
#include "gram/cached_gram.hpp"
#include "solvers/kernel/dual_perceptron.hpp"
#include "solvers/linear/perceptron.hpp"

namespace pylinclf::bindings {
namespace {

// To judge whether a fit is worth threads.
constexpr double kTypicalPasses = 5;

// One problem for two classes, and one for each class otherwise.
struct OneVsRest {
  OneVsRest(const Integers& label_array, Index class_count, const Doubles& cost_array, Index rows)
      : labels(index_view(label_array, "labels", class_count, rows)),
        costs(cost_view(cost_array, rows)),
        classes(class_count),
        count(classes == 2 ? 1 : classes) {
    require(classes >= 2, "there must be two classes or more");
  }

  Targets targets(Index k) const { return {labels, costs, classes, classes == 2 ? 1 : k}; }

  const Indices labels;
  const Values costs;
  const Index classes, count;
};

py::tuple train_primal(const OwnedDesign& rows, const Integers& labels, Index classes,
                       const Doubles& costs, const PerceptronOptions& options,
                       const Doubles& model_start, const Doubles& lag_start,
                       const Integers& visit_start, const Execution& execution) {
  const Design& design = rows.design;
  const OneVsRest problems(labels, classes, costs, design.rows());
  const Index size = design.features() + 1;
  const Shape shape{problems.count, size}, lag_shape{problems.count, options.averages ? size : 0};
  const Output models(shape, finite_view(model_start, "coef_", shape));
  const Output lags(lag_shape, finite_view(lag_start, "the running average", lag_shape));
  const Output<Index> visits({problems.count},
                             index_view(visit_start, "visits", Index{1} << 62, problems.count));
  std::vector<Report> reports(problems.count);
  run(execution, [&](Team& team) {
    team.control().expect_subproblems(problems.count);
    team.run(problems.count, kTypicalPasses * problems.count * design.product_cost(1),
             [&](Index k) {
               const PerceptronState state{models.values.subspan(k * size, size),
                                           lags.values.subspan(k * lag_shape[1], lag_shape[1]),
                                           visits.values[k]};
               reports[k] =
                   train_perceptron(design, problems.targets(k), options, state, team.control());
             });
  });
  return py::make_tuple(models.array, lags.array, visits.array, reports);
}

py::tuple train_dual(const OwnedExpression& expression, const Integers& labels, Index classes,
                     const Doubles& costs, const PerceptronOptions& options, const Doubles& start,
                     Index cache_bytes, const Execution& execution) {
  expression.require_square();
  require(cache_bytes >= 0, "the cache size must not be negative");
  const Index rows = expression.rows();
  const OneVsRest problems(labels, classes, costs, rows);
  const Shape shape{problems.count, rows};
  const Output coef(shape, finite_view(start, "dual_coef_", shape)), lags(shape);
  const Output<Index> mistakes(shape), visits({problems.count});
  std::vector<Report> reports(problems.count);
  run_on_gram(expression, execution, [&](Gram& gram, Team& team) {
    team.control().expect_subproblems(problems.count);
    // The classes go one by one, and share the cache: they stumble over the same rows.
    Buffer<std::byte> memory;
    const auto cached = make_cached_gram(gram, rows, cache_bytes, memory, team);
    for (Index k = 0; k < problems.count; ++k) {
      const DualPerceptronState state{coef.values.subspan(k * rows, rows),
                                      lags.values.subspan(k * rows, rows),
                                      mistakes.values.subspan(k * rows, rows), visits.values[k]};
      reports[k] =
          train_dual_perceptron(*cached, problems.targets(k), options, state, team.control());
    }
  });
  return py::make_tuple(coef.array, lags.array, mistakes.array, visits.array, reports);
}

}  // namespace

void bind_perceptrons(py::module_& module) {
  py::class_<PerceptronOptions>(module, "PerceptronOptions")
      .def(py::init<StopRule, Index, bool, bool, bool, uint64_t>(), "rule"_a, "patience"_a,
           "has_intercept"_a, "averages"_a, "shuffles"_a, "seed"_a);
  module.def("train_perceptron", train_primal, "design"_a, "labels"_a, "classes"_a, "costs"_a,
             "options"_a, "models"_a, "lags"_a, "visits"_a, "execution"_a);
  module.def("train_dual_perceptron", train_dual, "expression"_a, "labels"_a, "classes"_a,
             "costs"_a, "options"_a, "start"_a, "cache_bytes"_a, "execution"_a);
}

}  // namespace pylinclf::bindings
