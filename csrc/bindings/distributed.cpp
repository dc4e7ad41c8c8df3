// The two ends of a fit whose rows are spread over a cluster. On the client, Newton's method asks
// a Python object for each sum. On a worker, partition_sums() computes its share of it.
#include "bindings/linear.hpp"
#include "solvers/linear/linear_model.hpp"
#include "solvers/linear/ridge_objective.hpp"
#include "solvers/newton.hpp"

namespace pylinclf::bindings {
namespace {

Doubles to_array(Values values) { return Doubles(values.size(), values.data()); }

// Asks `total(model, name, *arguments)` for the named sum over all partitions. Each
// answer is one flat array.
class RemoteLossSum : public LossSum {
 public:
  RemoteLossSum(ModelShape model_shape, PassCosts pass_costs, py::handle total)
      : LossSum(model_shape), costs_(pass_costs), total_(total) {}

  PassCosts costs() const override { return costs_; }

  double evaluate(Values model, std::span<double> gradient) override {
    model_.assign(model.begin(), model.end());
    return value_and_vector(ask("gradient", shape.size() + 1), gradient);
  }
  void hessian_product(Values vector, std::span<double> out) override {
    std::ranges::copy(ask("hessian_product", shape.size(), vector), out.begin());
  }
  void hessian_diagonal(std::span<double> out) override {
    std::ranges::copy(ask("hessian_diagonal", shape.size()), out.begin());
  }
  void add_hessian(std::span<double> upper) override {
    std::ranges::transform(ask("hessian", upper.size()), upper, upper.begin(), std::plus{});
  }
  void aim(Values direction) override { direction_.assign(direction.begin(), direction.end()); }
  LinePoint along(double length) override {
    const Vector sums = ask("along", 3, direction_, Values(&length, 1));
    return {sums[0], sums[1], sums[2]};
  }
  Vector class_flows() override {
    const Index classes = std::max<Index>(shape.outputs, 2);
    return ask("class_flows", classes * classes);
  }
  double dual_sums(Values factors, std::span<double> correlation) override {
    return value_and_vector(ask("dual_sums", shape.size() + 1, factors), correlation);
  }

 private:
  template <class... Arguments>
  Vector ask(const char* name, Index size, const Arguments&... arguments) const {
    const WithGil acquired;
    const Doubles answer(call_python(total_, to_array(model_), name, to_array(arguments)...));
    const Values values = view(answer, name, {size});
    return {values.begin(), values.end()};
  }

  static double value_and_vector(const Vector& answer, std::span<double> vector) {
    std::copy(answer.begin() + 1, answer.end(), vector.begin());
    return answer[0];
  }

  const PassCosts costs_;
  const py::handle total_;
  Vector model_, direction_;
};

py::tuple train_remote(const py::function& total, LossKind loss, double l2, bool has_intercept,
                       bool is_sparse, std::pair<double, double> costs, double least_cost,
                       const Doubles& start, StopRule rule, const Execution& execution) {
  const Values table = finite_view(start, "start", {kAnySize, kAnySize});
  require(!table.empty() && l2 >= 0 && rule.tol >= 0 && costs.first > 0 && costs.second > 0,
          "the problem is invalid");
  const ModelShape shape{start.shape(1) - 1, start.shape(0), is_sparse, has_intercept};
  const Output result(table_shape(shape));
  const Report report = run(execution, [&](Team& team) {
    Vector model(shape.size());
    table_to_model(shape, table, model);
    RemoteLossSum data(shape, {costs.first, costs.second}, total);
    RidgeObjective objective(data, l2, team);
    discard_poor_start(objective, model);
    Monitor monitor(rule, team.control());
    Report outcome = train_by_newton(data, loss, l2, least_cost, model, monitor, team);
    model_to_table(shape, model, result.values);
    return outcome;
  });
  return py::make_tuple(result.array, report);
}

// A worker keeps nothing between calls, so any task can be run again elsewhere.
Doubles partition_sums(const OwnedDesign& rows, LossKind kind, const Integers& labels,
                       Index classes, Index positive, const Doubles& costs, bool has_intercept,
                       const Doubles& model_array, const std::string& name,
                       const std::vector<Doubles>& argument_arrays, const Execution& execution) {
  const Design& design = rows.design;
  require(classes >= 2 + (kind == LossKind::kSoftmax) && classes < (1 << 20),
          "the number of classes is invalid");
  const auto loss = make_loss(kind, {index_view(labels, "labels", classes, design.rows()),
                                     cost_view(costs, design.rows()), classes, positive});
  const Index size = design.shape(loss->outputs, has_intercept).size();
  const Values model = view(model_array, "model", {size});
  std::vector<Values> arguments;
  for (const Doubles& array : argument_arrays)
    arguments.push_back(view(array, "an argument", {kAnySize}));
  const auto argument = [&](size_t k, Index length) {
    require(k < arguments.size() && std::ssize(arguments[k]) == length,
            "an argument has the wrong shape");
    return arguments[k];
  };

  return to_array(run(execution, [&](Team& team) {
    RowLossSum data(design, *loss, has_intercept, team);
    Vector out(size + 1);
    const std::span<double> vector = std::span(out).subspan(1);
    if (name == "gradient") {
      out[0] = data.evaluate(model, vector);
      return out;
    }
    data.move_to(model);
    if (name == "dual_sums") {
      out[0] = data.dual_sums(argument(0, loss->classes()), vector);
    } else if (name == "hessian_product") {
      out.resize(size);
      data.hessian_product(argument(0, size), out);
    } else if (name == "hessian_diagonal") {
      out.resize(size);
      data.hessian_diagonal(out);
    } else if (name == "hessian") {
      out.assign(size * size, 0);
      data.add_hessian(out);
    } else if (name == "along") {
      data.aim(argument(0, size));
      const LinePoint point = data.along(argument(1, 1)[0]);
      out = {point.value, point.slope, point.curvature};
    } else {
      require(name == "class_flows", "there is no such sum");
      out = data.class_flows();
    }
    return out;
  }));
}

}  // namespace

void bind_distributed(py::module_& module) {
  module.def("train_remote", train_remote, "total"_a, "loss"_a, "l2"_a, "has_intercept"_a,
             "is_sparse"_a, "costs"_a, "least_cost"_a, "start"_a, "rule"_a, "execution"_a);
  module.def("partition_sums", partition_sums, "design"_a, "loss"_a, "labels"_a, "classes"_a,
             "positive"_a, "costs"_a, "has_intercept"_a, "model"_a, "name"_a, "arguments"_a,
             "execution"_a);
}

}  // namespace pylinclf::bindings
