#include "solvers/svm/gradient_audit.hpp"

#include <cmath>

namespace pylinclf {
namespace {

constexpr Index kSampleRows = 48;
// The largest error among millions of rows is two to three times the largest in the sample.
constexpr double kSafetyFactor = 8;
// An error in a short row is partly that of its longer partners.
constexpr double kPartnerShare = 0.125;

double square(double value) { return value * value; }

}  // namespace

GradientAudit::GradientAudit(BoxQp& qp, Gram& gram)
    : qp_(qp), gram_(gram), lengths_(gram.diagonal(index_range(0, qp.size()))), errors_(qp.size()) {
  for (Index i = 0; i < qp.size(); ++i) {
    require(std::isfinite(lengths_[i]),
            "the kernel values overflow: their magnitude is too large. Scale X, or lower gamma or "
            "degree");
    lengths_[i] = std::sqrt(std::abs(lengths_[i]));
    largest_length_ = std::max(largest_length_, lengths_[i]);
    weight_squares_ += square(qp.beta[i] * lengths_[i]);
  }
}

void GradientAudit::note_move(Index row, double from, double to) {
  weight_squares_ += square(to * lengths_[row]) - square(from * lengths_[row]);
  travelled_ += std::abs(to - from) * lengths_[row];
}

void GradientAudit::note_scaling(double factor) {
  weight_squares_ *= square(factor);
  travelled_ *= factor;
  for (double& error : errors_) error *= factor;
}

double GradientAudit::noise_floor(Precision precision) const {
  const double rounding =
      precision == Precision::kSingle ? std::numeric_limits<float>::epsilon() : kEpsilon;
  return rounding * largest_length_ * std::sqrt(std::max(weight_squares_, 0.0));
}

Vector GradientAudit::fresh_gradient(Indices rows, Precision precision) const {
  std::vector<Index> support = index_range(0, qp_.size());
  std::erase_if(support, [&](Index i) { return qp_.beta[i] == 0; });
  Vector gradient(rows.size());
  gram_.product(rows, support, gather(qp_.beta, support), 1, precision, gradient);
  for (size_t k = 0; k < rows.size(); ++k) gradient[k] = qp_.linear[rows[k]] - gradient[k];
  return gradient;
}

void GradientAudit::recompute(Indices rows, Precision precision) {
  const Vector gradient = fresh_gradient(rows, precision);
  for (size_t k = 0; k < rows.size(); ++k) {
    qp_.gradient[rows[k]] = gradient[k];
    errors_[rows[k]] = 0;
  }
}

void GradientAudit::measure_errors() {
  // Half of the sample are the heaviest support vectors: errors gather where the weight is.
  std::vector<Index> sample = index_range(0, qp_.size());
  const Index heavy = std::min(kSampleRows / 2, qp_.size());
  std::ranges::partial_sort(sample, sample.begin() + heavy, std::greater{}, [&](Index i) {
    return std::pair(qp_.is_free(i), std::abs(qp_.beta[i]) * lengths_[i]);
  });
  sample.resize(heavy);
  for (const Index i : spread_indices(qp_.size(), kSampleRows / 2)) sample.push_back(i);

  const Vector truth = fresh_gradient(sample, Precision::kDouble);
  const auto reach = [&](Index i) { return lengths_[i] + kPartnerShare * largest_length_; };
  double relative_error = noise_floor(Precision::kSingle) / (kSafetyFactor * largest_length_);
  for (size_t k = 0; k < sample.size(); ++k) {
    const Index i = sample[k];
    relative_error = std::max(relative_error, std::abs(qp_.gradient[i] - truth[k]) / reach(i));
  }
  for (Index i = 0; i < qp_.size(); ++i) errors_[i] = kSafetyFactor * relative_error * reach(i);
  travelled_ = 0;
}

void GradientAudit::bound_errors() {
  for (double& error : errors_) error += kEpsilon * travelled_ * largest_length_;
  travelled_ = 0;
  weight_squares_ = 0;  // its running sum has drifted too
  for (Index i = 0; i < qp_.size(); ++i) weight_squares_ += square(qp_.beta[i] * lengths_[i]);
}

Violation GradientAudit::worst_case() const {
  Violation worst;
  for (Index i = 0; i < qp_.size(); ++i) {
    const double highest = qp_.gradient[i] + errors_[i], lowest = qp_.gradient[i] - errors_[i];
    if (qp_.may_rise(i)) worst.highest_riser = std::max(worst.highest_riser, highest);
    if (qp_.may_fall(i)) worst.lowest_faller = std::min(worst.lowest_faller, lowest);
  }
  return worst;
}

bool GradientAudit::repair_doubtful_rows() {
  const Violation worst = worst_case();
  std::vector<Index> doubtful = index_range(0, qp_.size());
  std::erase_if(doubtful, [&](Index i) {
    const bool may_violate =
        (qp_.may_rise(i) && qp_.gradient[i] + errors_[i] > worst.lowest_faller) ||
        (qp_.may_fall(i) && qp_.gradient[i] - errors_[i] < worst.highest_riser);
    return errors_[i] == 0 || !may_violate;
  });
  recompute(doubtful, Precision::kDouble);
  return !doubtful.empty();
}

void GradientAudit::repair_objective(double tolerable_error) {
  std::vector<Index> support = index_range(0, qp_.size());
  std::erase_if(support, [&](Index i) { return qp_.beta[i] * errors_[i] == 0; });
  double squares = 0;
  for (const Index i : support) squares += square(qp_.beta[i] * errors_[i]);
  if (squares > square(tolerable_error)) recompute(support, Precision::kDouble);
}

}  // namespace pylinclf
