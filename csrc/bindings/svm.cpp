#include "../solvers/svm/one_class.hpp"
#include "../solvers/svm/one_vs_one.hpp"
#include "../solvers/svm/regression.hpp"
#include "../solvers/svm/voting.hpp"
#include "gram.hpp"

namespace pylinclf::bindings {
namespace {

// The arguments that all machines share.
struct SvmJob {
  py::object expression;
  Doubles bounds, scales;
  std::optional<Doubles> start;
  StopRule rule;
  Index cache_bytes;
  bool shrinking;
  std::optional<OwnedMatrix> linear_rows;
  Execution execution;

  // Calls train(gram, settings, solution, team), and returns the solution's four parts.
  template <class Train>
  py::tuple run(Index classes, Train train) const {
    const auto& kernel = expression.cast<const OwnedExpression&>();
    const SvmSettings settings{view(bounds, "bounds"),
                               view(scales, "scales"),
                               rule,
                               cache_bytes,
                               shrinking,
                               linear_rows ? &linear_rows->view : nullptr};
    const Index rows = kernel.rows(), pairs = checked_pair_count(classes);
    const Index steps = std::ssize(settings.scales);
    const Output coef({steps, rows, classes - 1},
                      start ? view(*start, "start", {rows, classes - 1}) : Values{});
    const Output intercepts({steps, pairs}), squared_norms({steps, pairs});
    std::vector<Report> reports(steps * pairs);
    const SvmSolution solution{coef.values, intercepts.values, squared_norms.values, reports};
    run_on_gram(kernel, execution,
                [&](TiledGram& gram, Team& team) { train(gram, settings, solution, team); });
    return py::make_tuple(coef.array, intercepts.array, squared_norms.array, std::move(reports));
  }
};

py::tuple call_train_svm(const SvmJob& job, const Integers& label_array, Index classes,
                         std::optional<double> nu) {
  const Indices labels = view(label_array, "labels");
  return job.run(classes, [&](TiledGram& gram, SvmSettings settings, SvmSolution out, Team& team) {
    train_svm(gram, {labels, classes, settings, nu}, out, team);
  });
}

py::tuple call_train_svr(const SvmJob& job, const Doubles& target_array, double epsilon,
                         std::optional<double> nu) {
  const Values targets = view(target_array, "targets");
  return job.run(2, [&](TiledGram& gram, SvmSettings settings, SvmSolution out, Team& team) {
    train_svr(gram, {targets, epsilon, settings, nu}, out, team);
  });
}

py::tuple call_train_one_class(const SvmJob& job, double nu) {
  return job.run(2, [&](TiledGram& gram, SvmSettings settings, SvmSolution out, Team& team) {
    train_one_class(gram, nu, settings, out, team);
  });
}

// A fitted machine, bound to new rows.
struct BoundMachine {
  py::object expression;
  Integers support, class_sizes;
  Doubles coef, intercepts;
  Execution execution;

  const OwnedExpression& kernel() const { return expression.cast<const OwnedExpression&>(); }

  PairwiseModel model() const {
    const Indices sizes = view(class_sizes, "n_support_");
    return {view(support, "support_"), sizes,
            view(coef, "dual_coef_", {kAnySize, std::ssize(sizes) - 1}),
            view(intercepts, "intercept_")};
  }

  Doubles decisions(const Integers& row_array) const {
    const Indices rows = view(row_array, "rows");
    const Output out({std::ssize(rows), checked_pair_count(class_sizes.size())});
    run_on_gram(kernel(), execution, [&, fitted = model()](TiledGram& gram, Team& team) {
      pair_decisions(gram, rows, fitted, out.values, team);
    });
    return out.array;
  }

  std::optional<Integers> winners() const {
    const Output<Index> out({kernel().rows()});
    const bool are_found =
        run_on_gram(kernel(), execution, [&, fitted = model()](TiledGram& gram, Team& team) {
          return clear_winners(gram, fitted, out.values, team);
        });
    return are_found ? std::optional(out.array) : std::nullopt;
  }
};

py::tuple call_tally_votes(const Doubles& decision_array, Index classes) {
  const Values decisions =
      view(decision_array, "the decisions", {kAnySize, checked_pair_count(classes)});
  const Output votes({decision_array.shape(0), classes}), sums({decision_array.shape(0), classes});
  tally_votes(decisions, classes, votes.values, sums.values);
  return py::make_tuple(votes.array, sums.array);
}

}  // namespace

void bind_svm(py::module_& module) {
  py::class_<SvmJob>(module, "SvmJob")
      .def(py::init<py::object, Doubles, Doubles, std::optional<Doubles>, StopRule, Index, bool,
                    std::optional<OwnedMatrix>, Execution>(),
           py::kw_only(), "expression"_a, "bounds"_a, "scales"_a, "start"_a, "rule"_a,
           "cache_bytes"_a, "shrinking"_a, "linear_rows"_a, "execution"_a);
  module.def("train_svm", call_train_svm, "job"_a, "labels"_a, "classes"_a, "nu"_a);
  module.def("train_svr", call_train_svr, "job"_a, "targets"_a, "epsilon"_a, "nu"_a);
  module.def("train_one_class", call_train_one_class, "job"_a, "nu"_a);
  py::class_<BoundMachine>(module, "BoundMachine")
      .def(py::init<py::object, Integers, Integers, Doubles, Doubles, Execution>(), py::kw_only(),
           "expression"_a, "support"_a, "class_sizes"_a, "coef"_a, "intercepts"_a, "execution"_a)
      .def("decisions", &BoundMachine::decisions, "rows"_a)
      .def("clear_winners", &BoundMachine::winners);
  module.def("tally_votes", call_tally_votes, "decisions"_a, "classes"_a);
}

}  // namespace pylinclf::bindings
