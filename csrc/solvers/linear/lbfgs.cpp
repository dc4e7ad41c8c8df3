#include "lbfgs.hpp"

#include <bit>
#include <cmath>
#include <deque>
#include <utility>

#include "../../core/route.hpp"
#include "../../losses/penalty.hpp"
#include "../../simd/dispatch.hpp"
#include "../newton.hpp"
#include "linear_newton.hpp"
#include "shared_preconditioner.hpp"

namespace pylinclf {
namespace {

// With a good preconditioner, more pairs save no passes.
constexpr size_t kPairs = 6;
// What max_iter counts. So many passes gain about as much as one Newton step.
constexpr Index kPassesPerRound = 10;
// The certificate is tried when the estimated gap is this share of what tol allows.
constexpr double kFirstAim = 0.5, kBalancedAim = 0.15, kAimAfterFailure = 0.1;
constexpr Index kMostCertificates = 4;
// As shares of the value: the least decrease that float32 can resolve, and its noise in the value.
constexpr double kLeastSingleDecrease = 1e-12, kSingleNoise = 1e-6;
// A precision is exhausted after this many rejected steps in a row, or this many passes that fail
// to halve the gap.
constexpr Index kMostRejections = 6, kSinglePatience = 40, kDoublePatience = 150;
// The preconditioner's share of the work.
constexpr double kPreconditionerShare = 0.5;

using Single = WideModel<float>;
using Double = WideModel<double>;

struct CurvaturePair {
  Single step, change;      // of the model, and of the gradient
  Vector inverse_products;  // each problem's 1 / (step . change), or 0 to leave the pair out
};

struct ProblemState {
  double value = 0, gap = kInfinity;
  double scale = 1;   // of the preconditioner, by Barzilai and Borwein's rule
  double length = 1;  // of the next step
  double worst_gap = 0, best_gap = kInfinity;
  Index rejections = 0, idle_passes = 0;
  bool is_exhausted = false;  // in this precision
};

bool all_hold(const std::vector<Certificate>& certificates, std::span<Monitor> monitors) {
  return std::ranges::all_of(certificates, [&](const Certificate& each) {
    return gap_between(each.primal, each.dual) <= monitors[0].tol() * each.primal;
  });
}

// A report for each problem that is solved or has reached a limit.
std::vector<std::optional<Report>> verdicts(const std::vector<Certificate>& certificates,
                                            std::span<Monitor> monitors) {
  std::vector<std::optional<Report>> reports(certificates.size());
  for (size_t p = 0; p < certificates.size(); ++p) {
    const auto [primal, dual, violation] = certificates[p];
    const double gap = gap_between(primal, dual);
    if (!std::isfinite(gap)) continue;
    Monitor& monitor = monitors[p];
    const auto reason =
        gap <= monitor.tol() * primal ? StopReason::kConverged : monitor.limit_reached();
    if (!reason) continue;
    monitor.record(primal, gap / primal);
    reports[p] = monitor.finish(*reason, primal, gap, violation);
  }
  return reports;
}

class Lbfgs {
 public:
  // `rounded` is the same rows, for the float32 passes.
  Lbfgs(const Design& design, const Design& rounded, JointLoss& loss, bool has_intercept,
        Double& model, Team& team)
      : design_(design),
        loss_(loss),
        has_intercept_(has_intercept),
        team_(team),
        model_(model),
        // One output waits for memory and not for arithmetic, so it gains only from a float32 X.
        suits_single_(loss.outputs() > 1 || &rounded != &design),
        single_pass_(rounded, loss.outputs(), team),
        double_pass_(design, loss.outputs(), team),
        preconditioner_(design, loss.outputs(), has_intercept, team),
        states_(loss.problems) {}

  std::vector<std::optional<Report>> solve(double fallback_cost, std::span<Monitor> monitors) {
    const bool is_first = !std::exchange(has_run_, true);
    const bool is_warm = is_first && simd::max_magnitude(Values(model_.data(), model_.size())) > 0;
    is_single_ = suits_single_;
    states_.assign(loss_.problems, {});
    pairs_.clear();
    passes_ = 0;
    work_at_start_ = work_;
    if (is_warm) {
      take_out_shift(model_);
      // Steps in float32 would spoil a start that is already optimal.
      if (const auto found = certify(); all_hold(found, monitors)) return verdicts(found, monitors);
    }
    loss_.tabulate_targets(team_);
    start(is_warm);
    // The dual point of softmax must balance every intercept, which the estimate does not count.
    double aim =
        monitors[0].tol() * (loss_.outputs_each > 1 && has_intercept_ ? kBalancedAim : kFirstAim);
    for (Index failures = 0;; aim *= kAimAfterFailure) {
      const bool has_arrived = iterate(aim, fallback_cost, monitors);
      if (has_arrived) preconditioner_.step_intercepts(gradient_, model_);
      loss_.release_table();  // to make room for the slopes
      const std::vector<Certificate> found = certify();
      if (all_hold(found, monitors) || !has_arrived || ++failures == kMostCertificates)
        return verdicts(found, monitors);
      // An estimate can be a little low. If it is wrong again, float32 is to blame.
      is_single_ &= failures == 1;
      if (is_single_) loss_.tabulate_targets(team_);
      restart(false);
    }
  }

 private:
  std::vector<Certificate> certify() const {
    return loss_.certify(design_, model_, has_intercept_, {}, team_);
  }

  // Returns whether every estimated gap is within `aim` of its value.
  bool iterate(double aim, double fallback_cost, std::span<Monitor> monitors) {
    for (;;) {
      Index unsolved = 0, movable = 0;
      double work_left = 0;
      for (const ProblemState& state : states_) {
        const bool is_open = !(state.gap <= aim * state.value);
        unsolved += is_open;
        if (!is_open || state.is_exhausted) continue;
        ++movable;
        // At the pace so far.
        const double digits_won = std::max(std::log(state.worst_gap / state.best_gap), 1.0);
        const double digits_left = std::log(state.best_gap / (aim * state.value));
        work_left =
            std::max(work_left, (work_ - work_at_start_) * std::min(digits_left / digits_won, 2.0));
      }
      if (unsolved == 0) return true;
      if (movable == 0 && is_single_) {
        is_single_ = false;
        restart(false);
        continue;
      }
      if (movable == 0 || (passes_ >= kPassesPerRound && work_left > unsolved * fallback_cost))
        return false;
      if (monitors[0].control().out_of_time()) return false;
      if (passes_ % kPassesPerRound == 0) {
        if (monitors[0].limit_reached()) return false;
        for (Index p = 0; p < loss_.problems; ++p) {
          monitors[p].record(states_[p].value, std::min(states_[p].gap / states_[p].value, 1.0));
          monitors[p].count();
        }
      }
      step(aim);
    }
  }

  // A warm start from data of another scale can be far worse than none.
  void start(bool is_warm) {
    if (is_warm) {
      const Vector at_zero = evaluate(trial_, gradient_, false),
                   warm = evaluate(model_, gradient_, false);
      choose_columns([&](Index p) { return !(warm[p] <= at_zero[p]); }, trial_, model_);
    }
    restart(true);
  }

  void restart(bool renews) {
    const Vector values = evaluate(model_, gradient_, renews);
    if (renews) renew_preconditioner();
    for (Index p = 0; p < loss_.problems; ++p) {
      states_[p] = {
          .value = values[p], .scale = states_[p].scale, .worst_gap = states_[p].worst_gap};
    }
    update_gaps();
  }

  void step(double aim) {
    ++passes_;
    CurvaturePair pair = new_pair();
    const Single& step = pair.step;
    find_direction(step, pair.change);
    Vector lengths(loss_.problems);
    for (Index p = 0; p < loss_.problems; ++p) {
      const ProblemState& state = states_[p];
      const bool rests = state.is_exhausted || state.gap <= kAimAfterFailure * aim * state.value;
      lengths[p] = rests ? 0 : -state.length;
    }
    const std::vector<float> factors = by_column(lengths);
    for_each_cell([&](Index f, Index o) {
      // A resting problem's direction may be NaN.
      step.row(f)[o] = factors[o] == 0 ? 0 : factors[o] * step.row(f)[o];
      trial_.row(f)[o] = model_.row(f)[o] + step.row(f)[o];
    });

    // Curvature changes fastest at the start.
    is_renewal_due_ |= passes_ > 1 && std::has_single_bit<uint64_t>(passes_);
    const Vector values = evaluate(trial_, trial_gradient_, is_renewal_due_);
    pair.change.assign(gradient_);
    const Vector first_slopes = dots(step, pair.change);
    for_each_cell([&](Index f, Index o) {
      pair.change.row(f)[o] = trial_gradient_.row(f)[o] - gradient_.row(f)[o];
    });
    const Vector products = dots(step, pair.change);

    std::vector<char> accepted(loss_.problems);
    for (Index p = 0; p < loss_.problems; ++p) {
      accepted[p] = lengths[p] != 0 && judge(states_[p], values[p], first_slopes[p], products[p]);
      pair.inverse_products[p] = accepted[p] && products[p] > 0 ? 1 / products[p] : 0;
    }
    const auto is_accepted = [&](Index p) { return accepted[p]; };
    const Index accepted_count = std::ranges::count(accepted, 1);
    if (accepted_count == loss_.problems) {
      std::swap(model_, trial_);
      std::swap(gradient_, trial_gradient_);
    } else {
      choose_columns(is_accepted, trial_, model_);
      choose_columns(is_accepted, trial_gradient_, gradient_);
      // An overshoot may have left NaN, which a zero factor would not cancel.
      const std::vector<float> kept = by_column(pair.inverse_products);
      for_each_cell([&](Index f, Index o) {
        if (kept[o] == 0) pair.change.row(f)[o] = step.row(f)[o] = 0;
      });
    }
    if (accepted_count == 0) return void(spare_pair_ = std::move(pair));
    pairs_.push_back(std::move(pair));
    if (pairs_.size() > kPairs) {
      spare_pair_ = std::move(pairs_.front());
      pairs_.pop_front();
    }
    if (std::exchange(is_renewal_due_, false)) renew_preconditioner();
    update_gaps();
  }

  // Whether to take a step. Slopes stay accurate long after differences of values are lost, and a
  // convex function has fallen if its slope is still negative.
  bool judge(ProblemState& state, double value, double first_slope, double slope_change) const {
    const double last_slope = first_slope + slope_change;
    const double noise = (is_single_ ? kSingleNoise : kValueNoise) * state.value;
    const bool is_lower = value < state.value - noise ||
                          (value <= state.value + noise && first_slope + last_slope < 0);
    const bool is_accepted = is_lower && std::isfinite(last_slope);
    const double least_decrease = is_single_ ? kLeastSingleDecrease * state.value : 0;
    state.rejections = is_accepted ? 0 : state.rejections + 1;
    state.is_exhausted = !(-first_slope > least_decrease * state.length) ||
                         state.rejections > kMostRejections ||
                         ++state.idle_passes > (is_single_ ? kSinglePatience : kDoublePatience);
    if (is_accepted) {
      state.value = value;
      state.length = 1;
    } else {
      const double to_minimum = -first_slope / (2 * (value - state.value - first_slope));
      state.length *= to_minimum > 0.1 ? std::min(to_minimum, 0.5) : 0.1;
    }
    return is_accepted;
  }

  // The two-loop recursion: direction = (approximate inverse Hessian) gradient.
  void find_direction(const Single& direction, const Single& scratch) {
    const auto add_scaled = [&](const Vector& factors, const Single& terms) {
      simd::ops().columns.add_scaled(by_column(factors).data(), terms.data(), direction.tile());
    };
    direction.assign(gradient_);
    std::vector<Vector> shares(pairs_.size());
    for (Index k = std::ssize(pairs_) - 1; k >= 0; --k) {
      shares[k] = dots(pairs_[k].step, direction);
      for (Index p = 0; p < loss_.problems; ++p) shares[k][p] *= -pairs_[k].inverse_products[p];
      add_scaled(shares[k], pairs_[k].change);
    }
    precondition(direction);
    if (pairs_.empty()) return;

    scratch.assign(pairs_.back().change);
    precondition(scratch);
    Vector scales = dots(scratch, pairs_.back().change);
    for (Index p = 0; p < loss_.problems; ++p) {
      const double inverse_scale = scales[p] * pairs_.back().inverse_products[p];
      if (inverse_scale > 0) states_[p].scale = 1 / inverse_scale;
      scales[p] = states_[p].scale;
    }
    const std::vector<float> factors = by_column(scales);
    for_each_cell([&](Index f, Index o) { direction.row(f)[o] *= factors[o]; });
    for (size_t k = 0; k < pairs_.size(); ++k) {
      Vector corrections = dots(pairs_[k].change, direction);
      for (Index p = 0; p < loss_.problems; ++p) {
        corrections[p] = -shares[k][p] - corrections[p] * pairs_[k].inverse_products[p];
      }
      add_scaled(corrections, pairs_[k].step);
    }
  }

  void precondition(const Single& vector) {
    preconditioner_.apply(vector);
    take_out_shift(vector);
  }

  // Softmax does not see a shift that all classes share, so the optimum has none.
  template <class T>
  void take_out_shift(const WideModel<T>& vector) const {
    if (loss_.outputs_each == 1) return;
    const std::vector<T> shares(vector.width, T{1} / vector.outputs);
    std::vector<T> means(vector.features + 1);
    simd::tile_ops<T>().matrix_product({vector.data(), vector.width, 1}, shares.data(),
                                       vector.outputs, {means.data(), vector.features + 1, 1, 1},
                                       false);
    for_each_cell([&](Index f, Index o) { vector.row(f)[o] -= means[f]; });
  }

  // Returns each problem's value. It can gather the curvatures for the preconditioner too.
  Vector evaluate(const Double& point, const Double& gradient, bool gathers_curvature) {
    Vector values(loss_.problems);
    if (is_single_) {
      single_point_.assign(point);
      run_pass(single_pass_, single_point_, single_sums_,
               gathers_curvature ? &curvature_sums_ : nullptr, values);
      gradient.assign(single_sums_);
    } else {
      const Double sums(gathers_curvature ? point.features : 0, point.outputs);
      run_pass(double_pass_, point, gradient, gathers_curvature ? &sums : nullptr, values);
      if (gathers_curvature) curvature_sums_.assign(sums);
    }
    if (!has_intercept_) std::fill_n(gradient.row(point.features), point.outputs, 0);
    Vector squares(point.outputs);
    for (Index f = 0; f < point.features; ++f) {
      const double* __restrict weights = point.row(f);
      double* __restrict slopes = gradient.row(f);
      for (Index o = 0; o < point.outputs; ++o) {
        slopes[o] += weights[o];
        squares[o] += weights[o] * weights[o];
      }
    }
    for (Index o = 0; o < point.outputs; ++o) values[o / loss_.outputs_each] += squares[o] / 2;
    return values;
  }

  template <class T>
  void run_pass(BlockedPass<T>& pass, const WideModel<T>& point, const WideModel<T>& sums,
                const WideModel<T>* curvature_sums, Vector& values) {
    work_ += 2 * pass.product_cost();
    if (curvature_sums) {
      const bool keeps_all =
          preconditioner_.can_afford_blocks(budget(), single_pass_.product_cost());
      row_curvatures_.resize(design_.rows());
      curvatures_.resize(keeps_all * design_.rows() * point.outputs);
    }
    const std::vector<T> ones(point.width, 1);
    pass.run({&point, &sums, curvature_sums, values}, [&](const auto& block) {
      loss_.evaluate<T>(block);
      if (!block.second) return;
      std::vector<T> totals(block.scores.rows);
      simd::tile_ops<T>().matrix_product({block.second, point.width, point.width > 1}, ones.data(),
                                         point.outputs, {totals.data(), block.scores.rows, 1, 1},
                                         false);
      std::ranges::copy(totals, &row_curvatures_[block.first]);
      for (Index o = 0; o < point.outputs && !curvatures_.empty(); ++o) {
        float* own = &curvatures_[o * design_.rows() + block.first];
        for (Index i = 0; i < block.scores.rows; ++i) own[i] = block.second[i * point.width + o];
      }
    });
  }

  double budget() const { return kPreconditionerShare * (work_ - work_at_renewal_); }

  void renew_preconditioner() {
    preconditioner_.renew(curvature_sums_, std::move(row_curvatures_), curvatures_, budget(),
                          single_pass_.product_cost());
    work_at_renewal_ = work_;
  }

  void update_gaps() {
    const Vector gaps = by_problem(preconditioner_.estimate_gaps(gradient_));
    for (Index p = 0; p < loss_.problems; ++p) {
      ProblemState& state = states_[p];
      state.gap = gaps[p];
      state.worst_gap = std::max(state.worst_gap, state.gap);
      if (!(state.gap < state.best_gap / 2)) continue;
      state.best_gap = state.gap;
      state.idle_passes = 0;
    }
  }

  CurvaturePair new_pair() {
    if (spare_pair_) return std::move(*std::exchange(spare_pair_, std::nullopt));
    return {like_model<float>(), like_model<float>(), Vector(loss_.problems)};
  }

  Vector dots(const Single& a, const Single& b) const {
    std::vector<float> columns(a.width);
    simd::ops().columns.dots(a.data(), b.tile(), columns.data());
    return by_problem(columns);
  }

  template <class T>
  Vector by_problem(const std::vector<T>& columns) const {
    Vector sums(loss_.problems);
    for (Index o = 0; o < loss_.outputs(); ++o) sums[o / loss_.outputs_each] += columns[o];
    return sums;
  }

  std::vector<float> by_column(const Vector& values) const {
    std::vector<float> columns(single_point_.width);
    for (Index o = 0; o < loss_.outputs(); ++o) columns[o] = values[o / loss_.outputs_each];
    return columns;
  }

  template <class IsChosen>
  void choose_columns(IsChosen is_chosen, const Double& from, const Double& to) const {
    std::vector<char> chosen(loss_.outputs());
    for (Index o = 0; o < loss_.outputs(); ++o) chosen[o] = is_chosen(o / loss_.outputs_each);
    for_each_cell([&](Index f, Index o) {
      if (chosen[o]) to.row(f)[o] = from.row(f)[o];
    });
  }

  template <class Visitor>
  void for_each_cell(Visitor visit) const {
    const Index features = model_.features, outputs = model_.outputs;
    for (Index f = 0; f <= features; ++f) {
      for (Index o = 0; o < outputs; ++o) visit(f, o);
    }
  }

  template <class T>
  WideModel<T> like_model() const {
    return {model_.features, model_.outputs};
  }

  const Design& design_;
  JointLoss& loss_;
  const bool has_intercept_;
  Team& team_;
  Double& model_;
  const bool suits_single_;
  bool is_single_ = false, has_run_ = false;
  BlockedPass<float> single_pass_;
  BlockedPass<double> double_pass_;
  SharedPreconditioner preconditioner_;
  std::vector<ProblemState> states_;

  Double gradient_ = like_model<double>();
  Double trial_ = like_model<double>(), trial_gradient_ = like_model<double>();
  Single single_point_ = like_model<float>(), single_sums_ = like_model<float>();
  std::deque<CurvaturePair> pairs_;
  std::optional<CurvaturePair> spare_pair_;

  Single curvature_sums_ = like_model<float>();
  Vector row_curvatures_;
  std::vector<float> curvatures_;
  bool is_renewal_due_ = false;
  Index passes_ = 0;
  double work_ = 0, work_at_start_ = 0, work_at_renewal_ = 0;
};

}  // namespace

LbfgsSolve make_lbfgs(const Design& design, JointLoss& loss, bool has_intercept,
                      WideModel<double>& model, bool is_path, Team& team) {
  const Design& rounded =
      is_chosen("rounded_rows", is_path) ? design.in_single_precision(team) : design;
  return std::bind_front(
      &Lbfgs::solve, std::make_shared<Lbfgs>(design, rounded, loss, has_intercept, model, team));
}

const LinearSolver kLbfgs{
    .name = "lbfgs",
    .takes =
        [](const LinearProblem& p) {
          return p.penalty.is_plain_l2() && p.traits().is_smooth && !p.wants_slopes;
        },
    .cost =
        [](const LinearProblem& p, SharedRows& rows, double scale) {
          constexpr double kUsualPasses = 45, kSetUp = 2e7;
          // A step goes over the model some forty times, which sparse rows must outweigh. With few
          // outputs, they leave the vectors of a pass all but empty.
          constexpr Index kEntriesPerFeature = 50, kFewestSparseOutputs = 4;
          const Design& design = rows.design;
          if (design.is_sparse() && (design.entries() < kEntriesPerFeature * design.features() ||
                                     p.all_outputs() < kFewestSparseOutputs))
            return kInfinity;
          const double passes =
              is_wide(p, design) ? wide_passes(stiffness(p, rows, scale)) : kUsualPasses;
          return std::max(passes * design.product_cost(p.all_outputs()), kSetUp) / p.subproblems();
        }};

}  // namespace pylinclf
