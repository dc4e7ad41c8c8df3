#include "gradient_audit.hpp"

#include <cmath>

#include "../../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// A recomputed gradient may be off by this share of `tol`, through an anchor or left-out values.
constexpr double kSmallShare = 0.01;
// A new anchor is worth this many times the work that is needed now.
constexpr double kAnchorWorth = 3;

double square(double value) { return value * value; }

}  // namespace

GradientAudit::GradientAudit(BoxQp& qp, Gram& gram, Control& control)
    : qp_(qp),
      gram_(gram),
      control_(control),
      lengths_(gram.diagonal(index_range(0, qp.size()))),
      errors_(qp.size()),
      last_beta_(qp.size()),
      travelled_(qp.size()) {
  control.poll();
  for (double& length : lengths_) {
    require_in_range(
        std::isfinite(length),
        "the kernel values overflow: their magnitude is too large. Scale X, or lower gamma or "
        "degree");
    length = std::sqrt(std::abs(length));
    largest_length_ = std::max(largest_length_, length);
  }
}

void GradientAudit::note_move(Index row, double from, double to) {
  weight_squares_ += square(to * lengths_[row]) - square(from * lengths_[row]);
  travelled_[row] += std::abs(to - from);
}

void GradientAudit::note_scaling(double factor) {
  constexpr int kScalingRoundings = 4;  // beta rounds once, and the gradient three times
  weight_squares_ *= square(factor);
  for (double& error : errors_) error *= factor;
  last_beta_ = qp_.beta;
  updates_ += kScalingRoundings;
  double size = 0;
  for (size_t i = 0; i < anchor_.beta.size(); ++i) {
    size += std::abs(anchor_.beta[i] *= factor) * lengths_[i];
    anchor_.gradient[i] = qp_.linear[i] - factor * (qp_.linear[i] - anchor_.gradient[i]);
  }
  anchor_.error = factor * anchor_.error +
                  kScalingRoundings * kDoubleRounding *
                      (largest_length_ * size + factor * simd::max_magnitude(qp_.linear));
}

void GradientAudit::note_kernel_value(double magnitude) {
  if (!(magnitude > 2 * largest_diagonal())) return;
  largest_length_ = std::sqrt(magnitude);
  std::ranges::fill(lengths_, largest_length_);
  weight_squares_ = magnitude * simd::dot(qp_.beta, qp_.beta);
}

double GradientAudit::noise_floor(Precision precision) const {
  const double rounding = precision == Precision::kSingle ? kSingleRounding : kDoubleRounding;
  return 2 * rounding * largest_length_ * std::sqrt(std::max(weight_squares_, 0.0));
}

double GradientAudit::running_noise(Precision precision) const {
  if (precision == Precision::kDouble || anchor_.beta.empty()) return noise_floor(precision);
  double squares = 0;
  for (Index i = 0; i < qp_.size(); ++i)
    squares += square((qp_.beta[i] - anchor_.beta[i]) * lengths_[i]);
  return std::max(2 * kSingleRounding * largest_length_ * std::sqrt(squares),
                  noise_floor(Precision::kDouble));
}

void GradientAudit::bound_errors(Precision precision) {
  if (precision == Precision::kSingle) add_single_errors();
  control_.poll();
  add_double_errors();
  restart_count();
}

void GradientAudit::restart_count() {
  last_beta_ = qp_.beta;
  std::ranges::fill(travelled_, 0);
  updates_ = 0;
  weight_squares_ = 0;  // its running sum has drifted too
  for (Index i = 0; i < qp_.size(); ++i) weight_squares_ += square(qp_.beta[i] * lengths_[i]);
}

// With e = exp(r) - 1, the factor exp(r_i + r_j) - 1 is e_i (1 + e_j) + e_j.
void GradientAudit::add_single_errors() {
  const std::vector<RoundingBound> bounds = gram_.rounding_bounds(index_range(0, qp_.size()));
  control_.poll();
  double net = 0, net_excess = 0, gross = 0;
  for (Index j = 0; j < qp_.size(); ++j) {
    const double size = bounds[j].size, e = bounds[j].excess();
    const double change = std::abs(qp_.beta[j] - last_beta_[j]);
    net += change * size * (1 + e);
    net_excess += change * size * e;
    gross += travelled_[j] * size * (1 + e);
  }
  const double of_products = gram_.product_rounding() * gross;
  for (Index i = 0; i < qp_.size(); ++i) {
    const double e = bounds[i].excess();
    errors_[i] += bounds[i].size * (e * net + net_excess + (1 + e) * of_products);
  }
}

void GradientAudit::add_double_errors() {
  const double gross = simd::dot(travelled_, lengths_);
  double largest_sum = gross;  // of |beta| times lengths, at any moment
  for (Index j = 0; j < qp_.size(); ++j) largest_sum += std::abs(qp_.beta[j]) * lengths_[j];
  const double additions = qp_.size() + 2;  // and the roundings of d_j and of its product
  for (Index i = 0; i < qp_.size(); ++i) {
    const double largest_gradient = std::abs(qp_.linear[i]) + lengths_[i] * largest_sum;
    errors_[i] += kDoubleRounding * (additions * lengths_[i] * gross + updates_ * largest_gradient);
  }
}

// The objective is beta' (linear + gradient) / 2.
double GradientAudit::objective_error() const {
  double total = 0;
  for (Index i = 0; i < qp_.size(); ++i) total += std::abs(qp_.beta[i]) * errors_[i];
  return total / 2;
}

PerGroup<Violation> GradientAudit::violation_within(double share_of_errors) const {
  control_.poll();
  PerGroup<Violation> worst;
  for (const int group : {0, 1}) {
    for (Index i = qp_.begin(group); i < qp_.end(group); ++i) {
      const double error = share_of_errors * errors_[i];
      worst[group].include({qp_.may_rise(i) ? qp_.gradient[i] + error : -kInfinity,
                            qp_.may_fall(i) ? qp_.gradient[i] - error : kInfinity});
    }
  }
  return worst;
}

// Take an interval of width `tol` for each group. If no riser's gradient is above it and no
// faller's below it, the fit has converged. A row is in doubt if its error could put it outside.
std::vector<Index> GradientAudit::rows_in_doubt(double tol, bool with_support) const {
  std::vector<Index> doubtful;
  const PerGroup<Violation> groups = violation_within(0);
  for (Index i = 0; i < qp_.size(); ++i) {
    const Violation running = groups[qp_.group_of(i)];
    // A group that is all at one bound has no violation, but its extreme rows set its multiplier.
    const double slack =
        std::isinf(running.size()) ? tol / 2 : std::max(tol - running.size(), 0.0) / 2;
    const double error = errors_[i], gradient = qp_.gradient[i];
    const bool may_be_outside =
        (qp_.may_rise(i) && gradient + error > running.highest_riser + slack) ||
        (qp_.may_fall(i) && gradient - error < running.lowest_faller - slack);
    if (error > 0 && (may_be_outside || (with_support && qp_.beta[i] != 0))) {
      doubtful.push_back(i);
    }
  }
  return doubtful;
}

// Most rows are far from the margin, and near clusters alone are enough to show that.
void GradientAudit::clear_distant_rows(double tol) {
  const Change rough = leaving_out(kNegligibleInSingle, change_within(0));
  if (rough.error == 0) return;
  const PerGroup<Violation> groups = violation_within(0);
  std::vector<Index> rows = rows_in_doubt(tol, false);
  std::erase_if(rows, [&](Index i) {
    return qp_.beta[i] != 0 ||
           std::abs(qp_.gradient[i] - groups[qp_.group_of(i)].middle()) <= rough.error + tol;
  });
  recompute(rows, rough);
}

// Recomputing rows can move the interval, so this repeats until no row is in doubt.
void GradientAudit::settle_doubts(double tol, double tolerable_error, bool will_go_on) {
  if (!will_go_on) clear_distant_rows(tol);
  bool wants_support = objective_error() > tolerable_error;
  for (bool is_first = true;; wants_support = is_first = false) {
    const std::vector<Index> doubtful = rows_in_doubt(tol, wants_support);
    if (doubtful.empty()) return;
    // Rows that are in doubt a second time get no error at all, so that this ends.
    const Change change = change_within(is_first ? kSmallShare * tol : 0);
    const std::vector<Index> all = index_range(0, qp_.size());
    const bool anchors =
        is_first && will_go_on &&
        values_for(all, change) <= kAnchorWorth * values_for(doubtful, change_within(0));
    recompute(anchors ? all : doubtful, change);
  }
}

void GradientAudit::recompute_margin(double harmless_error) {
  constexpr Index kProbedRows = 32;
  const PerGroup<Violation> groups = violation_within(0);
  std::vector<Index> near = index_range(0, qp_.size());
  std::erase_if(near, [&](Index i) {
    const Violation running = groups[qp_.group_of(i)];
    return (!qp_.may_rise(i) || qp_.gradient[i] < running.lowest_faller) &&
           (!qp_.may_fall(i) || qp_.gradient[i] > running.highest_riser);
  });
  const std::vector<Index> sample = gather(near, spread_indices(near.size(), kProbedRows));
  Vector changes = gather(qp_.gradient, sample);
  const Change from_zero = change_within(0);
  recompute(sample, from_zero);
  simd::add_scaled(-1, gather(qp_.gradient, sample), changes);
  if (simd::max_magnitude(changes) > harmless_error) recompute(near, from_zero);
}

void GradientAudit::recompute_all(double tol) {
  recompute(index_range(0, qp_.size()), change_within(kSmallShare * tol));
  restart_count();
}

double GradientAudit::values_to_recompute_all(double tol) const {
  const double columns = change_within(kSmallShare * tol).columns.size();
  return columns * (qp_.size() - columns / 2);
}

GradientAudit::Change GradientAudit::leaving_out(double negligible, Change change) const {
  change.negligible = negligible;
  change.error +=
      gram_.most_left_out(change.columns, gather(change.steps, change.columns), negligible);
  return change;
}

// Left-out values get a small part of the allowance, so that an anchor lasts for several changes.
GradientAudit::Change GradientAudit::change_within(double allowed_error) const {
  Change change = shorter_change(allowed_error);
  if (allowed_error == 0 || change.columns.empty()) return change;
  const double negligible = kSmallShare * allowed_error / total_size(change.steps);
  return leaving_out(std::min(negligible, kNegligibleInSingle), std::move(change));
}

// A sum from zero is what float64 means by the gradient: it has no error.
GradientAudit::Change GradientAudit::shorter_change(double allowed_error) const {
  control_.poll();
  const auto nonzero = [](Values steps) {
    std::vector<Index> columns = index_range(0, std::ssize(steps));
    std::erase_if(columns, [&](Index j) { return steps[j] == 0; });
    return columns;
  };
  Change from_zero{nullptr, nonzero(qp_.beta), qp_.beta, 0};
  if (anchor_.beta.empty() || allowed_error == 0) return from_zero;
  Vector steps = qp_.beta;
  simd::add_scaled(-1, anchor_.beta, steps);
  std::vector<Index> columns = nonzero(steps);
  double gross = 0;
  for (const Index j : columns) gross += std::abs(steps[j]) * lengths_[j];
  const double error =
      anchor_.error + kDoubleRounding * ((columns.size() + 3) * largest_length_ * gross +
                                         simd::max_magnitude(anchor_.gradient));
  if (columns.size() >= from_zero.columns.size() || !(error <= allowed_error)) return from_zero;
  return {&anchor_, std::move(columns), std::move(steps), error};
}

double GradientAudit::values_for(Indices wanted, const Change& change) const {
  const double shared =
      std::ranges::count_if(wanted, [&](Index i) { return change.steps[i] != 0; });
  return 1.0 * wanted.size() * change.columns.size() - shared * shared / 2;
}

// The wanted rows that have changed meet each other in a symmetric block, which takes half the
// time.
void GradientAudit::recompute(Indices wanted, const Change& change) {
  std::vector<Index> wanted_changed, other_changed, wanted_others;
  std::ranges::set_intersection(wanted, change.columns, std::back_inserter(wanted_changed));
  std::ranges::set_difference(change.columns, wanted, std::back_inserter(other_changed));
  std::ranges::set_difference(wanted, change.columns, std::back_inserter(wanted_others));
  const Values base = change.from ? change.from->gradient : qp_.linear;
  const Accuracy accuracy(Precision::kDouble, change.negligible);
  const auto finish = [&](Indices rows, Indices cols, Vector sums) {
    control_.poll();
    if (!rows.empty() && !cols.empty()) {
      gram_.product(rows, cols, gather(change.steps, cols), 1, accuracy, sums);
    }
    for (size_t k = 0; k < rows.size(); ++k) {
      qp_.gradient[rows[k]] = base[rows[k]] - sums[k];
      errors_[rows[k]] = change.error;
    }
  };
  control_.poll();
  Vector among_wanted(wanted_changed.size());
  gram_.symmetric_product(wanted_changed, gather(change.steps, wanted_changed), 1, accuracy,
                          among_wanted);
  finish(wanted_changed, other_changed, std::move(among_wanted));
  finish(wanted_others, change.columns, Vector(wanted_others.size()));
  if (std::ssize(wanted) == qp_.size()) anchor_ = {qp_.beta, qp_.gradient, change.error};
}

}  // namespace pylinclf
