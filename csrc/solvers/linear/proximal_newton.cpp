#include "proximal_newton.hpp"

#include <cmath>

#include "../../core/route.hpp"
#include "../../design/passes.hpp"
#include "../../simd/dispatch.hpp"
#include "../newton.hpp"
#include "free_weights.hpp"
#include "linear_newton.hpp"
#include "primal_descent.hpp"
#include "softmax_descent.hpp"

namespace pylinclf {
namespace {

// The working set may grow by as many weights as are nonzero, and at least by this many.
constexpr Index kLeastNewcomers = 200, kNewcomersPerOutput = 25;
// How well each model is solved. Sweeps on a dense Hessian are nearly free next to forming it.
constexpr double kColumnReduction = 0.1;
constexpr double kRestrictedReduction = 1e-2;
constexpr double kDenseReduction = 1e-4;
constexpr double kSettlingReduction = 1e-7;
// A step is probed for a loss with no minimum once it gains this share of the loss at zero.
constexpr double kProbedGain = 1e-9;
constexpr double kSufficientDecrease = 0.01;
// The stages of a path: how far the penalty falls in each, and how roughly each is solved.
constexpr double kPathRatio = 4;
constexpr StopRule kPathRule{1e-3, 30};

// Screening keeps the features whose slope is above this share of what would move them, since the
// others' steps may yet push it over. Their problem is solved to a share of the present gap.
constexpr double kNearlyViolating = 0.8, kScreenedGapShare = 1e-5;

// Sweeps over the columns that a dense Hessian saves a step.
constexpr double kSweepsPerModel = 25;
// With a working set's own Hessian: how large it may be, and how often it is factored.
constexpr double kLargestWorkingHessian = 1500, kFactorsPerModel = 2;
// Screening pays if it keeps at most one feature in this many.
constexpr Index kScreeningRatio = 4;

// What every stage of a solve works on.
struct Workspace {
  LossSum& data;
  Team& team;
  bool may_be_unbounded;
  // If the rows are in memory: the same sum, its rows, and the solver that the problem asks for.
  const RowLossSum* local = nullptr;
  SharedRows* shared = nullptr;
  std::string_view method = {};
};

// Whether to form the whole Hessian.
bool prefers_dense_model(const Workspace& space) {
  const PassCosts costs = space.data.costs();
  const Index size = space.data.shape.size();
  const double products = products_per_factorisation(costs, size);
  if (!space.local) return products < kInfinity;
  if (!space.method.empty()) return space.method == kNewton.name && products < kInfinity;
  return is_chosen("dense_model",
                   products <= kSweepsPerModel || prefers_direct_solves(costs, size));
}

// In sparse data, the chosen features are the frequent ones, so the copy would be most of X.
bool prefers_screening(const Design& design, Index features) {
  return !design.is_sparse() && features > 0 && kScreeningRatio * features <= design.features() &&
         is_chosen("screening");
}

// About what it costs to form the whole Hessian, and to minimise with it.
double whole_model_cost(const LossSum& data) {
  const Index size = data.shape.size();
  if (size > kLargestHessian) return kInfinity;
  return data.costs().hessian + kFactorsPerModel * cholesky_cost(size);
}

// About what it costs to form the Hessian of a working set, and to minimise with it.
double restricted_model_cost(const RowLossSum& data, const Columns& columns, Indices set) {
  const double size = set.size(), rows = data.design.rows();
  if (size > kLargestWorkingHessian || !is_chosen("working_hessian")) return kInfinity;
  // Such a Hessian is singular. Its factor would drop most columns one by one, while sparse sweeps
  // are cheap.
  if (data.design.is_sparse() && size > data.scores.size()) return kInfinity;
  double entries = 0;
  for (const Index j : set) entries += columns[j].size;
  const double factoring = kFactorsPerModel * cholesky_cost(size);
  const double pairs = entries * (entries / rows) / 2;
  return factoring + data.design.product_cost(1) +
         (data.design.is_sparse() ? kGatherCost : 1) * pairs;
}

// Softmax does not see a shift that all of a feature's weights share. Where most of them are in the
// set, that shift may lower the penalty, so this adds them all.
void complete_rows(ModelShape shape, std::vector<Index>& set) {
  std::vector<Index> counts(shape.features);
  for (const Index j : set) ++counts[shape.feature_and_output(j).first];
  for (Index feature = 0; feature < shape.features; ++feature) {
    if (2 * counts[feature] <= shape.outputs) continue;
    for (Index o = 0; o < shape.outputs; ++o) set.push_back(shape.index(feature, o));
  }
}

// The nonzero weights and the intercepts, and the zero weights that would violate optimality most
// if their slopes were `boost` times as large.
std::vector<Index> working_set(ModelShape shape, Penalty penalty, double boost, Values model,
                               Values gradient) {
  using Violator = std::pair<double, Index>;
  std::vector<Index> chosen;
  std::vector<Violator> violators;
  for (Index j = 0; j < shape.weight_count(); ++j) {
    if (model[j] != 0) {
      chosen.push_back(j);
    } else if (const WeightPenalty own = penalty.at(shape, j);
               own.may_leave_zero(boost * gradient[j])) {
      violators.emplace_back(own.violation(0, boost * gradient[j]), j);
    }
  }
  const Index newcomers =
      std::max({kLeastNewcomers, kNewcomersPerOutput * shape.outputs, std::ssize(chosen)});
  if (std::ssize(violators) > newcomers) {
    std::ranges::nth_element(violators, violators.begin() + newcomers, std::greater{},
                             &Violator::first);
    violators.resize(newcomers);
  }
  for (const Violator& each : violators) chosen.push_back(each.second);
  if (shape.outputs > 1) complete_rows(shape, chosen);
  std::ranges::sort(chosen);
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  for (Index j = shape.weight_count(); shape.has_intercept && j < shape.size(); ++j)
    chosen.push_back(j);
  return chosen;
}

double largest_violation(ModelShape shape, Penalty penalty, Values model, Values gradient) {
  double largest = 0;
  for (Index j = 0; j < shape.size(); ++j)
    largest = std::max(largest, penalty.at(shape, j).violation(model[j], gradient[j]));
  return largest;
}

// Moves the working set towards a target, by Armijo's rule, and evaluates the loss there.
class LineSearch {
 public:
  LineSearch(LossSum& data, Penalty penalty, std::span<double> model, std::span<double> gradient)
      : data_(data), penalty_(penalty), model_(model), gradient_(gradient) {}

  // Takes the loss before the step and its rounding error, and returns the loss after it.
  double step(double loss, double noise, Indices set, Values target, Values direction) {
    const Vector start = gather(model_, set);
    // A full step must land exactly on a bound. Rounding cannot take half a step beyond one.
    const auto value_at = [&](size_t k, double length) {
      return length == 1   ? target[k]
             : length == 0 ? start[k]
                           : start[k] + length * direction[set[k]];
    };
    const auto penalty_change = [&](double length) {
      double change = 0;
      for (size_t k = 0; k < set.size(); ++k)
        change += penalty_.at(data_.shape, set[k]).change(start[k], value_at(k, length));
      return change;
    };
    const double promised = simd::dot(gradient_, direction) + penalty_change(1);
    // The last digits of the gap need steps whose gain is lost in the loss's rounding.
    const auto suffices = [&](double length, double new_loss) {
      return new_loss - loss + penalty_change(length) <=
             kSufficientDecrease * length * promised + noise;
    };
    const auto evaluate_at = [&](double length) {
      for (size_t k = 0; k < set.size(); ++k) model_[set[k]] = value_at(k, length);
      return data_.evaluate(model_, gradient_);
    };
    // A full step that is kept saves the pass over X that a search needs.
    if (tries_full_steps_ && -promised < kSmallDecrease * loss) {
      if (const double new_loss = evaluate_at(1); suffices(1, new_loss)) return new_loss;
      tries_full_steps_ = false;
      evaluate_at(0);
    }
    data_.aim(direction);
    for (int halvings = 0; halvings < kMostScalarSteps; ++halvings) {
      const double length = std::ldexp(1.0, -halvings);
      if (suffices(length, data_.along(length).value)) return evaluate_at(length);
    }
    return loss;
  }

 private:
  LossSum& data_;
  const Penalty penalty_;
  const std::span<double> model_, gradient_;
  bool tries_full_steps_ = true;
};

// Minimises one quadratic model after another.
class ModelSolver {
 public:
  ModelSolver(const Workspace& space, Penalty penalty)
      : space_(space), penalty_(penalty), is_dense_(prefers_dense_model(space)) {}

  bool is_dense() const { return is_dense_; }

  // Sweeps over the columns, or for softmax passes over X, may take as long as a Hessian would. If
  // that is not enough, the Hessian is formed, and next time too unless its cost has grown much. If
  // the deadline cuts this short, the last descent's values still lead downhill.
  Vector solve(Indices set, Values model, Values gradient, double most_reduction) {
    constexpr double kCostGrowth = 4;
    Team& team = space_.team;
    Vector values = gather(model, set);
    const auto descend = [&](const auto quadratic, double reduction, double max_work = kInfinity) {
      std::vector<WeightPenalty> penalties;
      for (const Index j : set) penalties.push_back(penalty_.at(space_.data.shape, j));
      PrimalDescent descent(*quadratic, penalties, gather(model, set), gather(gradient, set), team);
      bool is_solved = false;
      team.control().in_time([&] {
        is_solved = descent.solve(std::min(reduction, most_reduction), max_work, random_);
      });
      values = descent.values();
      return is_solved;
    };
    const auto descend_jointly = [&](double max_work) {
      if (!joint_) joint_.emplace(*space_.local, penalty_, team);
      joint_->pose(set, model, gradient);
      bool is_solved = false;
      team.control().in_time([&] { is_solved = joint_->solve(max_work); });
      values = joint_->values();
      return is_solved;
    };
    team.control().in_time([&] {
      if (is_dense_) return void(descend(make_dense_model(space_.data, set), kDenseReduction));
      if (!space_.local) {
        require(std::ssize(set) <= kLargestHessian,
                "too many weights are nonzero for rows that are not in memory");
        return void(descend(make_probed_model(space_.data, set, team), kDenseReduction));
      }
      const RowLossSum& data = *space_.local;
      const auto suffices = [&](double cost, auto descend_within) {
        if (cost <= kCostGrowth * insufficient_work_) return false;
        if (descend_within(cost) || cost == kInfinity) return true;
        insufficient_work_ = cost;
        return false;
      };
      if (data.shape.outputs > 1) {
        if (!suffices(whole_model_cost(data), descend_jointly))
          descend(make_dense_model(space_.data, set), kDenseReduction);
        return;
      }
      const Columns& columns = space_.shared->columns();
      const auto by_columns = [&](double max_work) {
        return descend(make_column_model(data, columns, set), kColumnReduction, max_work);
      };
      if (!suffices(restricted_model_cost(data, columns, set), by_columns))
        descend(make_restricted_model(data, columns, set, team), kRestrictedReduction);
    });
    return values;
  }

 private:
  const Workspace& space_;
  const Penalty penalty_;
  const bool is_dense_;
  Random random_{0};
  std::optional<SoftmaxDescent> joint_;
  double insufficient_work_ = 0;
};

// The model, with the loss and its gradient there, and the steps that move it.
class Iterate {
 public:
  Iterate(const Workspace& space, Penalty penalty, std::span<double> model)
      : gradient(model.size()),
        solver(space, penalty),
        free(space.data, penalty),
        space_(space),
        shape_(space.data.shape),
        penalty_(penalty),
        model_(model),
        search_(space.data, penalty, model, gradient) {
    if (free.exist()) loss_at_zero_ = space.data.evaluate(Vector(model.size()), gradient);
    penalty.move_into_bounds(shape_, model);
    evaluate();
  }

  void evaluate() { loss_ = space_.data.evaluate(model_, gradient); }
  double value() const { return loss_ + penalty_.value(shape_, model_); }

  // What `tol` is a share of. Free weights may bring the value itself down to rounding error.
  double scale() const {
    const bool is_by_zero = free.are_all() && !space_.may_be_unbounded;
    return std::max(value(), (is_by_zero ? 1 : kEpsilon) * loss_at_zero_);
  }

  double estimated_gap(bool counts_free) const {
    return estimate_gap(penalty_, shape_, model_, gradient, loss_) +
           (counts_free ? free.slack(model_, gradient, value()).gain : 0);
  }

  void step() { step_on(working_set(shape_, penalty_, 1, model_, gradient), 1); }

  // Steps on the free weights alone, and returns whether they have settled.
  bool settle(Monitor& monitor) {
    for (NewtonWatch watch; free.exist(); monitor.count()) {
      const auto [gain, is_settled] = free.slack(model_, gradient, value());
      if (is_settled) break;
      if (monitor.limit_reached() || watch.has_stalled(value(), gain) ||
          free.leave_no_loss(model_, value()))
        return false;
      step_on(free.movable(model_, gradient), kSettlingReduction);
    }
    return true;
  }

  double proved_gap(Monitor& monitor) {
    const double dual = settle(monitor) ? dual_bound(space_.data, penalty_, model_) : 0;
    return gap_between(value(), dual);
  }

  Vector gradient;
  ModelSolver solver;
  FreeWeights free;

 private:
  void step_on(Indices set, double most_reduction) {
    const Vector target = solver.solve(set, model_, gradient, most_reduction);
    Vector direction(model_.size());
    for (size_t k = 0; k < set.size(); ++k) direction[set[k]] = target[k] - model_[set[k]];
    if (space_.may_be_unbounded && free.exist())
      free.watch(model_, direction, gradient, loss_, kProbedGain * loss_at_zero_);
    // A small sum of squares has the rounding errors of the scores that it came from.
    const double size = std::abs(loss_), by_scores = std::sqrt(size * std::abs(loss_at_zero_));
    loss_ = search_.step(loss_, kValueNoise * std::max(size, by_scores), set, target, direction);
  }

  const Workspace& space_;
  const ModelShape shape_;
  const Penalty penalty_;
  const std::span<double> model_;
  LineSearch search_;
  double loss_ = 0, loss_at_zero_ = 0;  // the second is measured only if some weights are free
};

Report take_steps(const Workspace& space, Penalty penalty, bool screens, std::span<double> model,
                  Monitor& monitor);

// Solves for the features that are likely to be nonzero, to the relative gap `tol`. Returns how
// that ended, or nothing if they are too many to be worth a copy.
std::optional<StopReason> solve_screened(const Workspace& space, Penalty penalty, double tol,
                                         std::span<double> model, Values gradient,
                                         Monitor& monitor) {
  const RowLossSum& data = *space.local;
  Team& team = space.team;
  const ModelShape shape = data.shape;
  std::vector<Index> features;
  for (const Index j : working_set(shape, penalty, 1 / kNearlyViolating, model, gradient)) {
    if (j < shape.weight_count()) features.push_back(shape.feature_and_output(j).first);
  }
  std::ranges::sort(features);
  features.erase(std::unique(features.begin(), features.end()), features.end());
  if (!prefers_screening(data.design, std::ssize(features))) return std::nullopt;

  const Index count = std::ssize(features), rows = data.design.rows();
  const Buffer<double> values(rows * count);
  copy_columns(data.design, features, values.data(), team);
  const Design copy(dense_matrix<double>(values.data(), rows, count, count, 1), {});
  RowLossSum part(copy, data.loss, shape.has_intercept, team);
  const auto entries = gather(penalty.features, penalty.is_uniform() ? Indices{} : features);
  penalty.features = entries;
  Vector own(part.shape.size());
  features.push_back(shape.features);
  const auto for_each_weight = [&](auto visit) {
    for (Index f = 0; f < std::ssize(features); ++f) {
      for (Index o = 0; o < shape.outputs; ++o)
        visit(own[part.shape.index(f, o)], model[shape.index(features[f], o)]);
    }
  };
  for_each_weight([](double& inner, double outer) { inner = outer; });
  SharedRows shared(part.design, team);
  Monitor inner_monitor = monitor.for_part(tol);
  const Report report =
      take_steps({part, team, space.may_be_unbounded, &part, &shared, space.method}, penalty, false,
                 own, inner_monitor);
  for_each_weight([](double inner, double& outer) { outer = inner; });
  monitor.count(report.iterations);
  return report.iterations > 0 ? std::optional(report.reason) : std::nullopt;
}

Report take_steps(const Workspace& space, Penalty penalty, bool screens, std::span<double> model,
                  Monitor& monitor) {
  Iterate at(space, penalty, model);
  screens &= space.local && !at.solver.is_dense();
  // Up to some C this is the optimum, and its zeros are then exact.
  if (penalty.l1 > 0 && penalty.value(space.data.shape, model) == 0) at.settle(monitor);
  for (NewtonWatch watch;;) {
    require_in_range(std::isfinite(at.value()),
                     "the objective overflows: the magnitude of X, C or the weights is too large");
    const auto is_small = [&](double gap) { return gap <= monitor.tol() * at.scale(); };
    double gap = at.estimated_gap(at.free.exist());
    if (is_small(gap)) gap = at.proved_gap(monitor);
    monitor.record(at.value(), gap / at.scale());
    std::optional<StopReason> reason = monitor.limit_reached();
    if (!reason && (watch.has_stalled(at.value(), gap) || at.free.leave_no_loss(model, at.value())))
      reason = StopReason::kStalled;
    if (reason) gap = at.proved_gap(monitor);
    if (is_small(gap)) reason = StopReason::kConverged;
    if (reason) {
      return monitor.finish(at.free.escape(model) ? StopReason::kUnbounded : *reason, at.value(),
                            gap, largest_violation(space.data.shape, penalty, model, at.gradient));
    }

    if (screens) {
      const double tol =
          std::max(kScreenedGapShare * std::min(gap / at.value(), 1.0), monitor.tol() / 2);
      const auto ending = solve_screened(space, penalty, tol, model, at.gradient, monitor);
      screens = ending == StopReason::kConverged;
      if (ending) {
        at.evaluate();
        continue;
      }
    }
    at.step();
    monitor.count();
  }
}

// Solves from zero under a penalty that falls by stages, each of which changes the support little.
void follow_path(const Workspace& space, const Penalty penalty, std::span<double> model) {
  Control& control = space.team.control();
  Vector gradient(model.size());
  space.data.evaluate(model, gradient);
  Penalty stronger = penalty;
  stronger.l1 = simd::max_magnitude(Values(gradient).first(space.data.shape.weight_count()));
  while ((stronger.l1 /= kPathRatio) > penalty.l1 && !control.out_of_time()) {
    Monitor stage(kPathRule, control);
    take_steps(space, stronger, false, model, stage);
  }
}

Report minimise_penalised(const Workspace& space, Penalty penalty, std::span<double> model,
                          Monitor& monitor) {
  Monitor second_monitor = monitor;
  Report direct = take_steps(space, penalty, true, model, monitor);
  if (direct.reason != StopReason::kStalled || penalty.l1 == 0) return direct;

  // With a very weak penalty, the first steps fit the data with far too many weights.
  Vector second_model(model.size());
  follow_path(space, penalty, second_model);
  second_monitor.count(direct.iterations);
  Report by_path = take_steps(space, penalty, false, second_model, second_monitor);
  if (by_path.reason != StopReason::kConverged && by_path.objective >= direct.objective)
    return direct;
  std::ranges::copy(second_model, model.begin());
  return by_path;
}

std::optional<Report> solve_by_proximal_newton(LinearTask& task, std::span<double> model,
                                               Monitor& monitor) {
  RowLossSum& data = task.data;
  // Up to some C, this is the optimum, with weights that are exactly zero.
  if (data.shape.has_intercept && simd::max_magnitude(model) == 0)
    std::ranges::copy(data.loss.null_intercepts(), model.begin() + data.shape.weight_count());
  return minimise_penalised({data, task.team, task.problem.traits().may_be_unbounded, &data,
                             &task.rows, task.problem.method},
                            task.problem.penalty, model, monitor);
}

}  // namespace

Report train_by_proximal_newton(LossSum& data, const LossTraits& loss, Penalty penalty,
                                std::span<double> model, Monitor& monitor, Team& team) {
  return minimise_penalised({data, team, loss.may_be_unbounded}, penalty, model, monitor);
}

RoughSolve approach_by_proximal_newton(LinearTask& task, RowLossSum& data, std::span<double> model,
                                       double gap, Monitor& monitor) {
  const Workspace space{data, task.team, false, &data, &task.rows};
  Iterate at(space, task.problem.penalty, model);
  for (NewtonWatch watch; !monitor.limit_reached();) {
    at.step();
    monitor.count();
    const double left = at.estimated_gap(true);
    if (left <= gap || watch.has_stalled(at.value(), left)) break;
  }
  const bool is_settled = at.settle(monitor);
  return {monitor.iterations_left() > 0, is_settled};
}

const LinearSolver kProximalNewton{
    .name = "proximal_newton",
    .takes = [](const LinearProblem& p) { return p.traits().is_smooth && !p.penalty.is_ridge(); },
    .cost = [](const LinearProblem& p, SharedRows& rows,
               double) { return newton_cost(rows.design, p.outputs()); },
    .solve = solve_by_proximal_newton};

}  // namespace pylinclf
