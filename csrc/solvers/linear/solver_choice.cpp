#include "solver_choice.hpp"

#include "l2_objective.hpp"
#include "row_space.hpp"

namespace pylinclf {
namespace {

// What a typical problem takes.
constexpr double kLbfgsPasses = 30, kNewtonSteps = 7, kNewtonProducts = 300;
// L-BFGS goes over the model some forty times in a step, which sparse rows must outweigh. With few
// outputs, dual descent is faster on them anyway.
constexpr Index kEntriesPerFeature = 50, kFewestSparseOutputs = 4;
// Below this, a fit takes a millisecond or so, and Newton's method ends closer to the optimum.
constexpr double kTinyFit = 2e7;
// A problem's stiffness is the mean of c ||x||^2. Dual descent needs passes in proportion to it,
// and Newton's method in proportion to its square root at worst.
constexpr double kStiffestForDescent = 500;
// Descent's advantage ends sooner against cheap Newton steps, or for the logistic loss, which lets
// no row be shrunk away.
constexpr double kMildStiffness = 10;
// Nor does the squared loss, and its curvature is eight times as large.
constexpr double kStiffestForLeastSquares = kMildStiffness / 8;
constexpr Index kFewestRowsForDescent = 1000;
// Rows for each feature, from which dense data counts as tall.
constexpr Index kTallness = 4;
// The passes over X that dual descent may use before Newton's method takes over: about what
// Newton's method itself needs. It gets many more if the user asked for descent, or if Newton's
// method would have to take a hinge by conjugate gradients alone.
constexpr double kPassesBeforeNewton = 200, kManyPasses = 5000;
// Sweeps over the columns that a dense Hessian saves a proximal Newton step.
constexpr double kSweepsPerModel = 25;
// With a working set's own Hessian: how large it may be, and how often it is factored.
constexpr double kLargestWorkingHessian = 1500, kFactorsPerModel = 2;
// Screening pays if it keeps at most one feature in this many.
constexpr Index kScreeningRatio = 4;

bool is_free_to_choose(const LinearProblem& problem) {
  return problem.penalty.l1 == 0 && problem.penalty.l2 > 0 && problem.method == Method::kAuto;
}

// In float32, a product with several outputs costs half of what it does in float64.
double lbfgs_cost(const Design& design, Index outputs) {
  return kLbfgsPasses * design.product_cost(outputs);
}

}  // namespace

bool prefers_row_space(const Design& design, const LinearProblem& problem) {
  const double rows = design.rows(), saved_share = 1 - rows / design.features();
  if (design.is_sparse() || !is_free_to_choose(problem) || rows > kLargestHessian ||
      saved_share < 0.5)
    return false;
  const double iterative_cost =
      is_piecewise_linear(problem.loss)
          ? kNewtonProducts * problem.subproblems() * design.product_cost(1)
          : 2 * lbfgs_cost(design, problem.all_outputs());
  return RowSpace::cost(design) < saved_share * iterative_cost * problem.steps();
}

// Only a path makes enough passes to be sure of repaying the copy.
bool prefers_packed_columns(const Design& design, const LinearProblem& problem) {
  const Index bytes = design.entries() * (sizeof(double) + sizeof(Column));
  return design.is_sparse() && problem.steps() > 1 && problem.penalty.l1 == 0 &&
         design.features() > kLargestHessian && bytes <= kSpareCopyBytes;
}

double newton_cost(const Design& design, const LinearProblem& problem) {
  const double outputs = problem.outputs(), size = outputs * (design.features() + 1);
  const double by_products = kNewtonProducts * design.product_cost(outputs);
  // On softmax, conjugate gradients have a weaker preconditioner than L-BFGS, and so cannot win.
  if (size > kLargestHessian) return outputs > 1 ? kInfinity : by_products;
  const double by_factors = kNewtonSteps * (outputs * (outputs + 1) / 2 * design.gram_cost() +
                                            cholesky_cost(size) + 2 * design.product_cost(outputs));
  return outputs > 1 ? by_factors : std::min(by_factors, by_products);
}

bool prefers_lbfgs(const Design& design, const LinearProblem& problem) {
  if (!is_free_to_choose(problem) || is_piecewise_linear(problem.loss)) return false;
  const bool outweighs_model = design.entries() >= kEntriesPerFeature * design.features();
  if (design.is_sparse() && !(outweighs_model && problem.all_outputs() >= kFewestSparseOutputs))
    return false;
  const double by_newton = problem.subproblems() * newton_cost(design, problem);
  return by_newton > std::max(1.5 * lbfgs_cost(design, problem.all_outputs()), kTinyFit);
}

double dual_descent_passes(const RowLossSum& data, const LinearProblem& problem,
                           const std::function<Values()>& squared_norms) {
  const Design& design = data.design;
  if (problem.penalty.is_none() || problem.method == Method::kNewton) return 0;
  if (problem.method == Method::kCoordinateDescent) return kManyPasses;
  // The hinge takes Newton's method dozens of steps, so descent is worth a try on all but few rows.
  const bool is_direct = prefers_direct_solves(data);
  if (is_direct && (!is_piecewise_linear(problem.loss) || design.rows() < kFewestRowsForDescent))
    return 0;
  // Newton's passes over tall dense rows are vectorised and threaded, and descent's cannot be.
  const bool is_tall = design.rows() > kTallness * design.features();
  if (is_tall && !design.is_sparse() && !is_piecewise_linear(problem.loss)) return 0;
  const double stiffness = simd::dot(data.loss.targets.costs, squared_norms()) / design.rows();
  const bool is_least_squares =
      problem.loss == LossKind::kSquared || problem.loss == LossKind::kSquaredTube;
  // With no more rows than features, the dual is well conditioned whatever C is.
  const double stiffest = problem.loss == LossKind::kLogistic || is_direct ? kMildStiffness
                          : design.rows() <= design.features()             ? kInfinity
                          : is_least_squares ? kStiffestForLeastSquares
                                             : kStiffestForDescent;
  if (!(stiffness <= stiffest)) return 0;
  const bool has_no_factor = products_per_factorisation(data) == kInfinity;
  return is_piecewise_linear(problem.loss) && has_no_factor ? kManyPasses : kPassesBeforeNewton;
}

bool prefers_dense_model(const RowLossSum& data, Method method) {
  const double products = products_per_factorisation(data);
  if (method == Method::kAuto) return products <= kSweepsPerModel || prefers_direct_solves(data);
  return method == Method::kNewton && products < kInfinity;
}

// In sparse data, the chosen features are the frequent ones, so the copy would be most of X.
bool prefers_screening(const Design& design, Index features) {
  return !design.is_sparse() && features > 0 && kScreeningRatio * features <= design.features();
}

double restricted_model_cost(const RowLossSum& data, const Columns& columns, Indices set) {
  const double size = set.size(), rows = data.design.rows();
  if (size > kLargestWorkingHessian) return kInfinity;
  // Such a Hessian is singular. Its factor would drop most columns one by one, while sparse sweeps
  // are cheap.
  if (data.design.is_sparse() && size > data.scores.size()) return kInfinity;
  double entries = 0;
  for (const Index j : set) entries += columns[data.shape.feature_and_output(j).first].size;
  const double factoring = kFactorsPerModel * cholesky_cost(size);
  if (data.shape.outputs > 1)
    return factoring + kStreamingCost * size * (entries + data.scores.size());
  const double pairs = entries * (entries / rows) / 2;
  return factoring + data.design.product_cost(1) +
         (data.design.is_sparse() ? kGatherCost : 1) * pairs;
}

}  // namespace pylinclf
