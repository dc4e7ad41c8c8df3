#include "model_solver.hpp"

#include "../../core/route.hpp"
#include "primal_descent.hpp"
#include "product_descent.hpp"

namespace pylinclf {
namespace {

// How well each model is solved. Sweeps on a dense Hessian are nearly free next to forming it.
constexpr double kColumnReduction = 0.1;
constexpr double kRestrictedReduction = 1e-2;
constexpr double kDenseReduction = 1e-4;
// How often a model's Hessian is factored.
constexpr double kFactorsPerModel = 2;

// About what it costs to form the whole Hessian, and to minimise with it.
double whole_model_cost(const LossSum& data) {
  const Index size = data.shape.size();
  if (size > kLargestHessian) return kInfinity;
  return data.costs().hessian + kFactorsPerModel * cholesky_cost(size);
}

// About what it costs to form the Hessian of a working set, and to minimise with it.
double restricted_model_cost(const RowLossSum& data, const Columns& columns, Indices set) {
  const double size = set.size(), rows = data.design.rows();
  if (size > kLargestHessian || !is_chosen("working_hessian")) return kInfinity;
  double entries = 0;
  for (const Index j : set) entries += columns[j].size;
  // With more members than rows, it is singular, and its factor drops the excess one by one. Sparse
  // sweeps are cheap enough for that to matter.
  const double dropped = data.design.is_sparse() ? std::max(size - rows, 0.0) : 0;
  const double factoring =
      kFactorsPerModel * (cholesky_cost(size) + kStreamingCost * dropped * size * size);
  const double pairs = entries * (entries / rows) / 2;
  return factoring + data.design.product_cost(1) +
         (data.design.is_sparse() ? kGatherCost : 1) * pairs;
}

}  // namespace

bool prefers_dense_model(const Workspace& space) {
  if (!space.local) return false;
  const PassCosts costs = space.data.costs();
  const Index size = space.data.shape.size();
  const double products = products_per_factorisation(costs, size);
  if (!space.method.empty()) return space.method == kNewton.name && products < kInfinity;
  return is_chosen("dense_model",
                   products <= kSweepsPerModel || prefers_direct_solves(costs, size));
}

ModelSolver::ModelSolver(const Workspace& space, Penalty penalty)
    : space_(space), penalty_(penalty), is_dense_(prefers_dense_model(space)) {}

// Sweeps over the columns, or for softmax passes over X, may take as long as a Hessian would. If
// that is not enough, the Hessian is formed, and next time too unless its cost has grown much.
Vector ModelSolver::solve(Indices set, Values model, Values gradient, double most_reduction,
                          std::vector<WeightPenalty> penalties) {
  constexpr double kCostGrowth = 4;
  Team& team = space_.team;
  Vector values = gather(model, set);
  for (size_t k = penalties.size(); k < set.size(); ++k)
    penalties.push_back(penalty_.at(space_.data.shape, set[k]));
  const auto descend = [&](const auto quadratic, double reduction, double max_work = kInfinity) {
    PrimalDescent descent(*quadratic, penalties, gather(model, set), gather(gradient, set), team,
                          !space_.is_quadratic);
    bool is_solved = false;
    team.control().in_time(
        [&] { is_solved = descent.solve(std::min(reduction, most_reduction), max_work, random_); });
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
    const double dense_reduction = space_.is_quadratic ? kExactReduction : kDenseReduction;
    if (is_dense_) return void(descend(make_dense_model(space_.data, set), dense_reduction));
    if (!space_.local) {
      if (const Vector upper = space_.data.hessian_on(set); !upper.empty())
        return void(descend(make_stored_model(upper, set.size(), set.size()), dense_reduction));
      return descend_by_products(space_.data, penalties, set, gradient, most_reduction, values);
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

}  // namespace pylinclf
