#include "distributed.hpp"

#include "../../simd/dispatch.hpp"
#include "augmented_lagrangian.hpp"
#include "linear_newton.hpp"
#include "proximal_newton.hpp"

namespace pylinclf {
namespace {

class RemoteHinge : public SmoothedHingeSum {
 public:
  RemoteHinge(RemoteLossSum& data, const Shortcut& shortcut, Monitor& monitor)
      : data_(data), shortcut_(shortcut), monitor_(monitor) {}

  LossSum& smoothed() override { return data_; }
  LossSum& at_dual_point() override { return data_; }
  double unsmoothed_value() override { return data_.unsmoothed_value(); }
  void begin_round(double sharpness) override {
    if (has_multipliers_) data_.smooth(sharpness);
  }
  std::optional<double> end_round(std::span<double> model) override {
    has_multipliers_ = true;
    const std::optional<double> bound = shortcut_ ? shortcut_(model) : std::nullopt;
    if (!bound) return std::nullopt;
    monitor_.begin("margin_rows");
    Vector gradient(model.size());
    data_.evaluate(model, gradient);
    return bound;
  }

 private:
  RemoteLossSum& data_;  // which starts as the first round has it
  const Shortcut& shortcut_;
  Monitor& monitor_;
  bool has_multipliers_ = false;
};

// Of the models that passes have measured.
struct BestModel {
  void consider(const RemoteProblem& problem, Values candidate, double loss) {
    Vector allowed(candidate.begin(), candidate.end());
    problem.penalty.move_into_bounds(problem.shape, allowed);
    const double value = loss + problem.penalty.value(problem.shape, candidate);
    if (!(value <= objective) || !std::ranges::equal(allowed, candidate)) return;
    model = std::move(allowed);
    objective = value;
  }

  Vector model;
  double objective = kInfinity;
};

// The best model with no weights, or as few as the bounds allow.
Vector null_model(const RemoteProblem& problem) {
  Vector model(problem.shape.size());
  const Vector intercepts = make_loss(problem.loss, problem.stand_in)->null_intercepts();
  require_size(intercepts, problem.shape.outputs, "the classes");
  if (problem.shape.has_intercept)
    std::ranges::copy(intercepts, model.begin() + problem.shape.weight_count());
  problem.penalty.move_into_bounds(problem.shape, model);
  return model;
}

Report solve(RemoteLossSum& data, const RemoteProblem& problem, std::span<double> model,
             Monitor& monitor, Team& team) {
  const LossTraits& loss = traits_of(problem.loss);
  const Penalty penalty = problem.penalty;
  L2Objective objective(data, penalty.l2, team);
  if (loss.is_svm) {
    monitor.begin(kAugmentedLagrangian.name);
    RemoteHinge hinge(data, problem.shortcut, monitor);
    return train_by_augmented_lagrangian(hinge, objective, penalty, model, monitor, team);
  }
  if (penalty.is_ridge()) {
    monitor.begin(kNewton.name);
    return train_by_newton(objective, loss, problem.least_cost, model, monitor);
  }
  monitor.begin(kProximalNewton.name);
  return train_by_proximal_newton(data, loss, penalty, model, monitor, team);
}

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
  require(loss.is_smooth || (penalty.l1 == 0 && penalty.l2 == 1),
          "no solver takes this loss with this penalty");
  require_finite(table, shape.size(), "start");
  const Vector null = null_model(problem);
  Vector model(shape.size()), gradient(shape.size());
  table_to_model(shape, table, model);
  if (simd::max_magnitude(model) == 0) model = null;
  penalty.move_into_bounds(shape, model);

  BestModel best{model};
  RemoteLossSum data(shape, loss, problem.costs, total,
                     [&](Values point, double value) { best.consider(problem, point, value); });
  if (loss.is_svm) data.smooth(kFirstSharpness);
  Monitor monitor(problem.rule, team.control());
  Report report;
  bool has_begun = false;
  try {
    // A warm start from data of another scale can be far worse than none.
    const auto objective_at = [&](Values point) {
      data.evaluate(point, gradient);
      return data.unsmoothed_value() + penalty.value(shape, point);
    };
    if (const double at_null = objective_at(null); !(objective_at(model) <= at_null))
      objective_at(model = null);
    has_begun = true;
    report = solve(data, problem, model, monitor, team);
  } catch (const PassAbandoned&) {
    if (has_begun) model = best.model;
    report = monitor.give_up(has_begun ? best.objective : kNaN);
  }
  model_to_table(shape, model, table);
  return report;
}

}  // namespace pylinclf
