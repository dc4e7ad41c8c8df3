#include "loss.hpp"

#include <numbers>
#include <utility>

#include "dual_steppers.hpp"

namespace pylinclf {
namespace {

// Only the smoothed losses need to know the row.
template <class Policy>
LossTerms terms_of(const Policy& policy, double argument, double cost, Index row) {
  if constexpr (requires { policy.at(argument, cost); }) {
    return policy.at(argument, cost);
  } else {
    return policy.at(argument, cost, row);
  }
}

// Each class's total, which is never quite zero.
Vector class_costs(const Loss& loss) {
  Vector totals(loss.classes(), std::numeric_limits<double>::min());
  for (Index row = 0; row < loss.rows(); ++row)
    totals[loss.class_of(row, nullptr)] += loss.targets.costs[row];
  return totals;
}

template <class Policy>
class ScalarLoss : public Loss {
 public:
  explicit ScalarLoss(Targets given) : ScalarLoss(given, ScalarRows<Policy>::policy_for(given)) {}
  ScalarLoss(Targets given, Policy policy) : Loss(given, 1), rows_{given, policy} {}

  double evaluate(Index first, Index count, const double* scores, double* slopes,
                  double* curvatures) const override {
    const ScalarRows<Policy> local = rows_;
    double total = 0;
    for (Index i = 0; i < count; ++i) {
      const Index row = first + i;
      const double sign = local.sign(row), cost = local.targets.costs[row];
      const LossTerms terms = terms_of(local.policy, local.argument(row, scores[i]), cost, row);
      total += terms.value;
      slopes[i] = -sign * terms.pull;
      curvatures[i] = terms.curvature;
    }
    return total;
  }

  double dual(Index row, const double* slopes) const override {
    const double own = rows_.policy.dual(-rows_.sign(row) * slopes[0], targets.costs[row]);
    return ScalarRows<Policy>::kIsTube ? own - targets.real.values[row] * slopes[0] : own;
  }

  simd::MarginKind vector_form() const override {
    if (std::is_same_v<Policy, SquaredHinge>) return simd::MarginKind::kSquaredHinge;
    return std::is_same_v<Policy, Squared> ? simd::MarginKind::kSquared : simd::MarginKind::kNone;
  }

  Vector null_intercepts() const override {
    if constexpr (requires { Policy::null_intercept; }) {
      const Vector totals = class_costs(*this);
      return {Policy::null_intercept(totals[0], totals[1])};
    }
    if constexpr (std::is_same_v<Policy, SquaredTube>) {
      if (const double total = total_size(targets.costs); total > 0 && targets.real.epsilon == 0)
        return {simd::dot(targets.costs, targets.real.values) / total};
    }
    return Loss::null_intercepts();
  }

 private:
  const ScalarRows<Policy> rows_;
};

struct SmoothedHinge {
  Values multipliers;
  const double& sharpness;

  LossTerms at(double m, double c, Index row) const {
    const double stiffness = c * sharpness, alpha = std::abs(multipliers[row]);
    const double wanted = alpha + stiffness * (1 - m);
    const double pull = std::min(std::max(wanted, 0.0), c), shift = pull - alpha;
    return {pull * (1 - m) - shift * shift / (2 * stiffness + std::numeric_limits<double>::min()),
            pull, stiffness * ((wanted > 0) & (wanted < c))};
  }
  static double dual(double a, double c) { return Hinge::dual(a, c); }
};

struct SmoothedTube : Tube {
  Values multipliers;
  const double& sharpness;

  LossTerms at(double r, double c, Index row) const {
    const double stiffness = c * sharpness, wanted = stiffness * r - multipliers[row];
    const double pull = std::min(std::max(soft_threshold(wanted, stiffness * epsilon), -c), c);
    const double shift = pull + multipliers[row];
    const bool is_outside = std::abs(wanted) >= stiffness * epsilon, is_free = std::abs(pull) < c;
    return {pull * r + dual(pull, c) -
                shift * shift / (2 * stiffness + std::numeric_limits<double>::min()),
            pull, stiffness * (is_outside & is_free)};
  }
};

class LogisticLoss : public Loss {
 public:
  explicit LogisticLoss(Targets given) : Loss(given, 1) {}

  double evaluate(Index first, Index count, const double* scores, double* slopes,
                  double* curvatures) const override {
    constexpr Index kBatch = 256;
    double total = 0, values[kBatch], signs[kBatch];
    for (Index done = 0; done < count; done += kBatch) {
      const Index size = std::min(kBatch, count - done);
      const double* costs = &targets.costs[first + done];
      for (Index i = 0; i < size; ++i) {
        signs[i] = -targets.sign(first + done + i);
        values[i] = signs[i] * scores[done + i];
      }
      simd::ops().rows.softplus(values, size, values, slopes + done, curvatures + done);
      total += simd::ops().rows.dot(values, costs, size);
      for (Index i = 0; i < size; ++i) {
        slopes[done + i] *= signs[i] * costs[i];
        curvatures[done + i] *= costs[i];
      }
    }
    return total;
  }

  double dual(Index row, const double* slopes) const override {
    return Logistic::dual(std::abs(slopes[0]), targets.costs[row]);
  }

  simd::MarginKind vector_form() const override { return simd::MarginKind::kLogistic; }

  Vector null_intercepts() const override {
    const Vector totals = class_costs(*this);
    return {std::log(totals[1]) - std::log(totals[0])};
  }
};

class SoftmaxLoss : public Loss {
 public:
  explicit SoftmaxLoss(Targets given) : Loss(given, given.classes) {}

  double evaluate(Index first, Index count, const double* scores, double* slopes,
                  double* curvatures) const override {
    double total = 0;
    for (Index i = 0; i < count; ++i) {
      const double* row = scores + i * outputs;
      const double top = *std::max_element(row, row + outputs);
      for (Index o = 0; o < outputs; ++o) curvatures[i * outputs + o] = row[o] - top;
      total += targets.costs[first + i] * (top - row[targets.labels[first + i]]);
    }
    simd::ops().rows.exp(curvatures, count * outputs);
    for (Index i = 0; i < count; ++i, slopes += outputs, curvatures += outputs) {
      const Index label = targets.labels[first + i];
      const double cost = targets.costs[first + i];
      // The other classes are summed apart, so that a confident row keeps its tiny loss.
      const double own = std::exchange(curvatures[label], 0);
      const double others = std::accumulate(curvatures, curvatures + outputs, 0.0);
      curvatures[label] = own;
      total += cost * std::log1p((own - 1) + others);
      const double scale = cost / (own + others);
      for (Index o = 0; o < outputs; ++o) slopes[o] = curvatures[o] *= scale;
      slopes[label] = -others * scale;
    }
    return total;
  }

  double dual(Index row, const double* slopes) const override {
    const double cost = targets.costs[row];
    double entropy = complement_entropy(-slopes[targets.labels[row]] / cost);
    for (Index o = 0; o < outputs; ++o) entropy -= x_log_x(slopes[o] / cost);
    return cost * entropy;
  }

  Vector null_intercepts() const override {
    Vector logs = class_costs(*this);
    for (double& total : logs) total = std::log(total);
    const double mean = std::accumulate(logs.begin(), logs.end(), 0.0) / outputs;
    for (double& log : logs) log -= mean;
    return logs;
  }
};

template <class Made>
constexpr auto kMake = [](Targets targets) {
  using Base = std::conditional_t<std::is_base_of_v<Loss, Made>, Loss, DualStepper>;
  return std::unique_ptr<Base>(std::make_unique<Made>(targets));
};

// Dual steps bear less stiffness under the logistic loss, which lets no row be shrunk away. Nor do
// squares, whose curvature is eight times as large.
constexpr double kStiffestLogistic = 10, kStiffestSquares = kStiffestLogistic / 8;

constexpr LossTraits kLosses[] = {
    {.kind = LossKind::kLogistic,
     .name = "LOGISTIC",
     .make = kMake<LogisticLoss>,
     .is_smooth = true,
     .may_be_unbounded = true,
     .least_error = std::numbers::ln2,
     .dual_step = {.make = kMake<ScalarStepper<Logistic>>,
                   .stiffest = kStiffestLogistic,
                   .is_eased_by_width = false}},
    {.kind = LossKind::kSoftmax,
     .name = "SOFTMAX",
     .make = kMake<SoftmaxLoss>,
     .is_softmax = true,
     .is_smooth = true,
     .may_be_unbounded = true,
     .least_error = std::numbers::ln2,
     .dual_step = {kMake<SoftmaxStepper>}},
    {.kind = LossKind::kHinge,
     .name = "HINGE",
     .make = kMake<ScalarLoss<Hinge>>,
     .is_svm = true,
     .dual_step = {kMake<ScalarStepper<Hinge>>}},
    {.kind = LossKind::kSquaredHinge,
     .name = "SQUARED_HINGE",
     .make = kMake<ScalarLoss<SquaredHinge>>,
     .is_smooth = true,
     .dual_step = {kMake<ScalarStepper<SquaredHinge>>}},
    {.kind = LossKind::kSquared,
     .name = "SQUARED",
     .make = kMake<ScalarLoss<Squared>>,
     .is_smooth = true,
     .is_least_squares = true,
     .dual_step = {kMake<ScalarStepper<Squared>>, kStiffestSquares}},
    {.kind = LossKind::kTube,
     .name = "TUBE",
     .make = kMake<ScalarLoss<Tube>>,
     .is_regression = true,
     .is_svm = true,
     .degree = 1,
     .dual_step = {kMake<ScalarStepper<Tube>>}},
    {.kind = LossKind::kSquaredTube,
     .name = "SQUARED_TUBE",
     .make = kMake<ScalarLoss<SquaredTube>>,
     .is_regression = true,
     .is_smooth = true,
     .degree = 2,
     .dual_step = {kMake<ScalarStepper<SquaredTube>>, kStiffestSquares}},
    // The squared tube with no width.
    {.kind = LossKind::kSquaredError,
     .name = "SQUARED_ERROR",
     .make = kMake<ScalarLoss<SquaredTube>>,
     .is_regression = true,
     .is_smooth = true,
     .is_least_squares = true,
     .degree = 2,
     .dual_step = {kMake<ScalarStepper<SquaredTube>>, kStiffestSquares}},
};

}  // namespace

std::span<const LossTraits> all_losses() { return kLosses; }

const LossTraits& traits_of(LossKind kind) {
  const auto found = std::ranges::find(kLosses, kind, &LossTraits::kind);
  require(found != std::end(kLosses), "unknown loss");
  return *found;
}

std::unique_ptr<Loss> make_loss(LossKind kind, Targets targets) {
  const LossTraits& traits = traits_of(kind);
  require(traits.is_regression == targets.is_regression(), "the loss does not suit the targets");
  return traits.make(targets);
}

std::unique_ptr<Loss> make_smoothed_loss(Targets targets, Values multipliers,
                                         const double& sharpness) {
  if (targets.is_regression()) {
    return std::make_unique<ScalarLoss<SmoothedTube>>(
        targets, SmoothedTube{{targets.real.epsilon}, multipliers, sharpness});
  }
  return std::make_unique<ScalarLoss<SmoothedHinge>>(targets,
                                                     SmoothedHinge{multipliers, sharpness});
}

void Loss::apply_hessians(Index first, Index count, const double* curvatures,
                          double* vectors) const {
  if (outputs == 1) {
    for (Index i = 0; i < count; ++i) vectors[i] *= curvatures[i];
    return;
  }
  for (Index i = 0; i < count; ++i, curvatures += outputs, vectors += outputs) {
    const double cost = targets.costs[first + i];
    const double mean =
        cost > 0 ? std::inner_product(vectors, vectors + outputs, curvatures, 0.0) / cost : 0;
    for (Index o = 0; o < outputs; ++o) vectors[o] = curvatures[o] * (vectors[o] - mean);
  }
}

double Loss::hessian_entry(Index row, const double* row_curvatures, Index a, Index b) const {
  if (outputs == 1 || row_curvatures[a] == 0) return row_curvatures[a];
  return row_curvatures[a] * ((a == b) - row_curvatures[b] / targets.costs[row]);
}

LinePoint Loss::along(Values scores, Values direction, double length, Team& team) const {
  constexpr Index kBatchValues = 256, kBatchesPerTask = 16;
  const Index batch = ceil_div(kBatchValues, outputs), task_rows = batch * kBatchesPerTask;
  std::vector<LinePoint> parts(ceil_div(rows(), task_rows));
  team.run_ranges(rows(), task_rows, kScalarCost * scores.size(), [&](Index begin, Index end) {
    Vector moved(batch * outputs), slopes(moved.size()), curvatures(moved.size());
    LinePoint sum;
    for (Index first = begin; first < end; first += batch) {
      const Index count = std::min(batch, end - first), size = count * outputs;
      const Values step = direction.empty() ? direction : direction.subspan(first * outputs, size);
      std::copy_n(&scores[first * outputs], size, moved.begin());
      simd::add_scaled(length, step, moved);
      sum.value += evaluate(first, count, moved.data(), slopes.data(), curvatures.data());
      std::ranges::copy(step, moved.begin());
      apply_hessians(first, count, curvatures.data(), moved.data());
      sum.slope += simd::dot(step, slopes);
      sum.curvature += simd::dot(step, moved);
    }
    parts[begin / task_rows] = sum;
  });
  return std::accumulate(parts.begin(), parts.end(), LinePoint{});
}

Vector Loss::class_flows(Values slopes) const {
  Vector flows(classes() * classes());
  for (Index row = 0; row < rows(); ++row) {
    const Index own = class_of(row, &slopes[row * outputs]);
    if (outputs == 1) {
      flows[own * 2 + (1 - own)] -= (2 * own - 1) * slopes[row];
    } else {
      simd::add_scaled(1, slopes.subspan(row * outputs, outputs),
                       std::span(flows).subspan(own * outputs));
    }
  }
  return flows;
}

double Loss::scale_to_dual(Index first, Index count, Values factors, double* slopes) const {
  double total = 0;
  for (Index row = first; row < first + count; ++row, slopes += outputs) {
    const double factor = factors[class_of(row, slopes)];
    for (Index o = 0; o < outputs; ++o) slopes[o] *= factor;
    if (targets.costs[row] > 0) total += dual(row, slopes);
  }
  return total;
}

// The elimination of Grassmann, Taksar and Heyman (1985), which is accurate because it never
// subtracts.
Vector balancing_factors(Vector flows, Index classes) {
  for (Index last = classes - 1; last > 0; --last) {
    const Values leaving = Values(flows).subspan(last * classes, last);
    const double outflow = std::accumulate(leaving.begin(), leaving.end(), 0.0);
    if (!(outflow > 0)) return Vector(classes);
    for (Index c = 0; c < last; ++c) {
      simd::add_scaled(flows[c * classes + last] /= outflow, leaving,
                       std::span(flows).subspan(c * classes));
    }
  }
  Vector factors(classes);
  factors[0] = 1;
  for (Index c = 1; c < classes; ++c) {
    for (Index from = 0; from < c; ++from) factors[c] += factors[from] * flows[from * classes + c];
  }
  const double largest = std::ranges::max(factors);
  for (double& factor : factors) factor = std::isfinite(largest) ? factor / largest : 0;
  return factors;
}

}  // namespace pylinclf
