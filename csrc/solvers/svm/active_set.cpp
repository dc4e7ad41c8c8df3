#include "solvers/svm/active_set.hpp"

#include <cmath>

namespace pylinclf {
namespace {

// Each departure stores the variables that stay, so they must dwindle geometrically.
constexpr double kSmallestDeparture = 0.1;

// The `count` highest scores of a stream. Most offers fail one predictable comparison.
class Leaders {
 public:
  Leaders(Index count, double threshold) : count_(count), threshold_(threshold) {}

  void offer(double score, Index row) {
    if (score > threshold_) [[unlikely]] {
      entries_.emplace_back(-score, row);
      if (std::ssize(entries_) > 2 * count_) trim();
    }
  }

  void append_to(std::vector<Index>& rows) {
    trim();
    for (const auto& entry : entries_) rows.push_back(entry.second);
  }

 private:
  void trim() {
    if (std::ssize(entries_) <= count_) return;
    std::ranges::nth_element(entries_, entries_.begin() + count_);
    threshold_ = -entries_[count_].first;
    entries_.resize(count_);
  }

  const Index count_;
  double threshold_;
  std::vector<std::pair<double, Index>> entries_;
};

// Added to a gradient, these rule a variable out without a branch that the labels would confuse.
constexpr double kUnlessRiser[] = {-kInfinity, 0};
constexpr double kUnlessFaller[] = {kInfinity, 0};

}  // namespace

Violation ActiveSet::violation() const {
  Violation found;
  double checksum = 0;
  for (const Index i : rows_) {
    const double gradient = qp_.gradient[i];
    found.highest_riser = std::max(found.highest_riser, gradient + kUnlessRiser[qp_.may_rise(i)]);
    found.lowest_faller = std::min(found.lowest_faller, gradient + kUnlessFaller[qp_.may_fall(i)]);
    checksum += gradient;
  }
  require(std::isfinite(checksum),
          "the kernel values overflow: their magnitude is too large. Scale X, or lower gamma, "
          "degree or C");
  return found;
}

std::vector<Index> ActiveSet::worst_violators(Violation violation, Index count,
                                              std::span<const char> taken) const {
  Leaders risers(count / 2, violation.lowest_faller), fallers(count / 2, -violation.highest_riser);
  for (const Index i : rows_) {
    const bool available = !taken[i];
    risers.offer(qp_.gradient[i] + kUnlessRiser[available & qp_.may_rise(i)], i);
    fallers.offer(-qp_.gradient[i] - kUnlessFaller[available & qp_.may_fall(i)], i);
  }
  std::vector<Index> chosen;
  risers.append_to(chosen);
  fallers.append_to(chosen);
  std::ranges::sort(chosen);
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  return chosen;
}

void ActiveSet::update_gradient(Indices rows, Indices cols, Values change, Precision precision) {
  if (cols.empty()) return;
  sums_.assign(rows.size(), 0);
  gram_.product(rows, cols, change, 1, precision, sums_);
  for (size_t k = 0; k < rows.size(); ++k) qp_.gradient[rows[k]] -= sums_[k];
}

bool ActiveSet::is_settled(Index row, Violation violation) const {
  const double gradient = qp_.gradient[row];
  return int{gradient + kUnlessRiser[qp_.may_rise(row)] < violation.lowest_faller} &
         (gradient + kUnlessFaller[qp_.may_fall(row)] > violation.highest_riser);
}

bool ActiveSet::shrink(Violation violation) {
  const auto settled = [&](Index row) { return is_settled(row, violation); };
  constexpr Index kSampleSize = 256;
  const std::vector<Index> sample = gather(rows_, spread_indices(rows_.size(), kSampleSize));
  if (std::ranges::count_if(sample, settled) < kSmallestDeparture * sample.size()) return false;

  Departure departure;
  for (const Index row : rows_) (settled(row) ? departure.left : departure.stayed).push_back(row);
  if (departure.left.size() < kSmallestDeparture / 2 * rows_.size()) return false;
  departure.beta_of_stayed = gather(qp_.beta, departure.stayed);
  rows_ = departure.stayed;
  departures_.push_back(std::move(departure));
  return true;
}

void ActiveSet::restore(Precision precision) {
  for (const Departure& departure : departures_) {
    std::vector<Index> moved;
    Vector change;
    for (size_t k = 0; k < departure.stayed.size(); ++k) {
      const Index row = departure.stayed[k];
      if (qp_.beta[row] == departure.beta_of_stayed[k]) continue;
      moved.push_back(row);
      change.push_back(qp_.beta[row] - departure.beta_of_stayed[k]);
    }
    update_gradient(departure.left, moved, change, precision);
  }
  departures_.clear();
  rows_ = index_range(0, qp_.size());
}

}  // namespace pylinclf
