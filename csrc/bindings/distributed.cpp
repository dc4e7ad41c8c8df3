#include "../solvers/linear/distributed.hpp"
#include "design.hpp"
#include "penalty.hpp"

namespace pylinclf::bindings {
namespace {

// One subproblem's Targets, as the arrays that they point into.
struct OwnedTargets {
  Integers labels;
  Index classes, positive;
  Doubles costs;
  RealTargetArrays real;

  Targets viewed() const {
    const LabelledRows rows = labelled_rows(labels, classes, costs, real);
    require(classes >= 2, "there must be two classes or more");
    rows.check(costs.size());
    return {rows.labels, rows.costs, classes, positive, rows.real};
  }
};

// `total(question, size)` sums over all partitions. It returns None if time has run out.
py::tuple call_train_remote(const py::function& total, const py::object& shortcut, LossKind loss,
                            const OwnedTargets& stand_in, double l1, double l2,
                            const Doubles& features, bool has_intercept, bool is_sparse,
                            std::pair<double, double> costs, double least_cost,
                            const Doubles& start, StopRule rule, const Execution& execution) {
  const Values start_values = view(start, "start", {kAnySize, kAnySize});
  const std::vector<FeaturePenalty> penalties = feature_penalties(features);
  RemoteProblem problem{loss,
                        stand_in.viewed(),
                        {l1, l2, penalties},
                        {start.shape(1) - 1, start.shape(0), is_sparse, has_intercept},
                        {costs.first, costs.second},
                        least_cost,
                        rule};
  const auto take_shortcut = [&](std::span<double> model) -> std::optional<double> {
    const WithGil acquired;
    const py::object found = call_python(shortcut, to_array(Values(model)));
    if (found.is_none()) return std::nullopt;
    const auto [solution, bound] = found.cast<std::pair<Doubles, double>>();
    std::ranges::copy(view(solution, "the solution", {std::ssize(model)}), model.begin());
    return bound;
  };
  if (!shortcut.is_none()) problem.shortcut = take_shortcut;
  const Output table({start.shape(0), start.shape(1)}, start_values);
  const auto ask = [&](const Question& question, Index size) {
    const WithGil acquired;
    py::dict arrays;
    for (const auto& [name, argument] : question) arrays[name.c_str()] = to_array(argument);
    const py::object given = call_python(total, arrays, size);
    if (given.is_none()) throw PassAbandoned{};
    const Doubles answer(given);
    const Values values = view(answer, "the answer");
    return Vector(values.begin(), values.end());
  };
  const Report report =
      run(execution, [&](Team& team) { return train_remote(ask, problem, table.values, team); });
  return py::make_tuple(table.array, report);
}

Doubles call_partition_sums(const OwnedDesign& rows, LossKind loss, const OwnedTargets& given,
                            bool has_intercept, const std::map<std::string, Doubles>& arrays,
                            const Execution& execution) {
  const Targets targets = given.viewed();
  Question question;
  for (const auto& [name, array] : arrays) {
    const Values values = view(array, name.c_str());
    question[name].assign(values.begin(), values.end());
  }
  return to_array(run(execution, [&](Team& team) {
    return partition_sums(rows.design, loss, targets, has_intercept, question, team);
  }));
}

}  // namespace

void bind_distributed(py::module_& module) {
  py::class_<OwnedTargets>(module, "Targets")
      .def(py::init<Integers, Index, Index, Doubles, RealTargetArrays>(), "labels"_a, "classes"_a,
           "positive"_a, "costs"_a, "real"_a = py::none());
  module.def("train_remote", call_train_remote, py::kw_only(), "total"_a, "shortcut"_a, "loss"_a,
             "stand_in"_a, "l1"_a, "l2"_a, "features"_a, "has_intercept"_a, "is_sparse"_a,
             "costs"_a, "least_cost"_a, "start"_a, "rule"_a, "execution"_a);
  module.def("partition_sums", call_partition_sums, "design"_a, "loss"_a, "targets"_a,
             "has_intercept"_a, "question"_a, "execution"_a);
}

}  // namespace pylinclf::bindings
