#include "active_set.hpp"

namespace pylinclf {
namespace {

// A departure is one group of variables being set aside. Each stores the variables that stay, so it
// must remove about this share of them to keep the total memory linear.
constexpr double kSmallestDeparture = 0.1;

}  // namespace

void ActiveSet::update_gradient(Indices rows, Indices cols, Values change, Precision precision) {
  if (cols.empty()) return;
  sums_.assign(rows.size(), 0);
  gram_.product(rows, cols, change, 1, precision, sums_);
  for (size_t k = 0; k < rows.size(); ++k) qp_.gradient[rows[k]] -= sums_[k];
}

bool ActiveSet::shrink(const Survey& survey) {
  // A sample tells whether enough rows would leave.
  const std::vector<Index> sample = spread_indices(rows_.size(), kSampleRows);
  const Index settled =
      std::ranges::count_if(sample, [&](Index k) { return survey.is_settled(k); });
  if (settled < kSmallestDeparture * sample.size()) return false;

  Departure departure;
  std::vector<Index>* const lists[] = {&departure.stayed, &departure.left};
  for (Index k = 0; k < std::ssize(rows_); ++k) lists[survey.is_settled(k)]->push_back(rows_[k]);
  if (departure.left.size() < kSmallestDeparture / 2 * rows_.size()) return false;
  depart(std::move(departure));
  return true;
}

void ActiveSet::keep_only(Indices rows) {
  Departure departure{.stayed = {rows.begin(), rows.end()}};
  std::ranges::set_difference(rows_, rows, std::back_inserter(departure.left));
  depart(std::move(departure));
}

void ActiveSet::depart(Departure departure) {
  departure.beta_of_stayed = gather(qp_.beta, departure.stayed);
  rows_ = departure.stayed;
  departures_.push_back(std::move(departure));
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
  restore_rows();
}

void ActiveSet::restore_rows() {
  departures_.clear();
  rows_ = index_range(0, qp_.size());
}

}  // namespace pylinclf
