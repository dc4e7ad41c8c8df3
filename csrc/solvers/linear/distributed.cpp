#include "distributed.hpp"

#include "../newton.hpp"
#include "linear_newton.hpp"
#include "proximal_newton.hpp"

namespace pylinclf {

namespace {

// Each answer is one flat array. Where a sum has a value and a vector, the value comes first.
class RemoteLossSum : public LossSum {
 public:
  RemoteLossSum(ModelShape model_shape, PassCosts pass_costs, const SumOverPartitions& total)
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
    const Index classes = class_count(shape.outputs);
    return ask("class_flows", classes * classes);
  }
  double dual_sums(Values factors, std::span<double> correlation) override {
    return value_and_vector(ask("dual_sums", shape.size() + 1, factors), correlation);
  }

 private:
  template <class... Arguments>
  Vector ask(const char* name, Index size, const Arguments&... arguments) const {
    Vector answer = total_(model_, name, {Values(arguments)...});
    require_size(answer, size, name);
    return answer;
  }

  static double value_and_vector(const Vector& answer, std::span<double> vector) {
    std::copy_n(answer.begin() + 1, vector.size(), vector.begin());
    return answer[0];
  }

  const PassCosts costs_;
  const SumOverPartitions& total_;
  Vector model_, direction_;
};

}  // namespace

Report train_remote(const SumOverPartitions& total, const RemoteProblem& problem,
                    std::span<double> table, Team& team) {
  const ModelShape shape = problem.shape;
  require(shape.features >= 0 && shape.outputs > 0 && problem.rule.tol >= 0 &&
              problem.costs.hessian_product > 0 && problem.costs.hessian > 0,
          "the problem is invalid");
  const Penalty penalty = problem.penalty;
  const LossTraits& loss = traits_of(problem.loss);
  penalty.check(shape.features);
  require(loss.is_smooth, "no solver takes this loss with this penalty on a cluster");
  require_finite(table, shape.size(), "start");
  Vector model(shape.size());
  table_to_model(shape, table, model);
  RemoteLossSum data(shape, problem.costs, total);
  Monitor monitor(problem.rule, team.control());
  Report report;
  if (penalty.is_ridge()) {
    L2Objective objective(data, penalty.l2, team);
    discard_poor_start(objective, model);
    monitor.begin(kNewton.name);
    report = train_by_newton(objective, loss, problem.least_cost, model, monitor);
  } else {
    monitor.begin(kProximalNewton.name);
    report = train_by_proximal_newton(data, loss, penalty, model, monitor, team);
  }
  model_to_table(shape, model, table);
  return report;
}

Vector partition_sums(const Design& design, LossKind kind, Targets targets, bool has_intercept,
                      Values model, const std::string& name, const std::vector<Values>& arguments,
                      Team& team) {
  require(targets.classes >= 2 + traits_of(kind).is_softmax && targets.classes < (1 << 20),
          "the number of classes is invalid");
  LabelledRows{targets.labels, targets.classes, targets.costs, targets.real}.check(design.rows());
  const auto loss = make_loss(kind, targets);
  const Index size = design.shape(loss->outputs, has_intercept).size();
  require_size(model, size, "model");
  const auto argument = [&](size_t k, Index length) {
    require(k < arguments.size() && std::ssize(arguments[k]) == length,
            "an argument has the wrong shape");
    return arguments[k];
  };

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
}

}  // namespace pylinclf
