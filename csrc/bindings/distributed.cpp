#include "../solvers/linear/distributed.hpp"
#include "design.hpp"

namespace pylinclf::bindings {

namespace {

// `total(model, name, *arguments)` is the Python function that sums over all partitions.
py::tuple call_train_remote(const py::function& total, LossKind loss, double l2, bool has_intercept,
                            bool is_sparse, std::pair<double, double> costs, double least_cost,
                            const Doubles& start, StopRule rule, const Execution& execution) {
  const Values start_values = view(start, "start", {kAnySize, kAnySize});
  const ModelShape shape{start.shape(1) - 1, start.shape(0), is_sparse, has_intercept};
  const RemoteProblem problem{loss, {0, l2}, shape, {costs.first, costs.second}, least_cost, rule};
  const Output table({start.shape(0), start.shape(1)}, start_values);
  const auto ask = [&](Values model, const char* name, const std::vector<Values>& arguments) {
    const WithGil acquired;
    py::list items;
    items.append(to_array(model));
    items.append(name);
    for (const Values argument : arguments) items.append(to_array(argument));
    const Doubles answer(call_python_with(total, py::tuple(items)));
    const Values values = view(answer, name, {kAnySize});
    return Vector(values.begin(), values.end());
  };
  const Report report =
      run(execution, [&](Team& team) { return train_remote(ask, problem, table.values, team); });
  return py::make_tuple(table.array, report);
}

Doubles call_partition_sums(const OwnedDesign& rows, LossKind loss, const Integers& labels,
                            Index classes, Index positive, const Doubles& costs, bool has_intercept,
                            const Doubles& model_array, const std::string& name,
                            const std::vector<Doubles>& argument_arrays, const Execution& execution,
                            const RealTargetArrays& real) {
  const LabelledRows labelled = labelled_rows(labels, classes, costs, real);
  const Targets targets{labelled.labels, labelled.costs, classes, positive, labelled.real};
  const Values model = view(model_array, "model");
  std::vector<Values> arguments;
  for (const Doubles& array : argument_arrays) arguments.push_back(view(array, "an argument"));
  return to_array(run(execution, [&](Team& team) {
    return partition_sums(rows.design, loss, targets, has_intercept, model, name, arguments, team);
  }));
}

}  // namespace

void bind_distributed(py::module_& module) {
  module.def("train_remote", call_train_remote, py::kw_only(), "total"_a, "loss"_a, "l2"_a,
             "has_intercept"_a, "is_sparse"_a, "costs"_a, "least_cost"_a, "start"_a, "rule"_a,
             "execution"_a);
  module.def("partition_sums", call_partition_sums, py::kw_only(), "design"_a, "loss"_a, "labels"_a,
             "classes"_a, "positive"_a, "costs"_a, "has_intercept"_a, "model"_a, "name"_a,
             "arguments"_a, "execution"_a, "real"_a = py::none());
}

}  // namespace pylinclf::bindings
