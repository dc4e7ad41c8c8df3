#include "active_set.hpp"

#include <utility>

namespace pylinclf {
namespace {

// A departure is one group of variables being set aside. Each stores the variables that stay, so it
// must remove about this share of them to keep the total memory linear.
constexpr double kSmallestDeparture = 0.1;
// Fewer columns would not repay packing the rows.
constexpr Index kFewestDebts = 128;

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

void ActiveSet::depart(Departure departure) {
  std::vector<Index> support = departure.left;
  std::erase_if(support, [&](Index row) { return qp_.beta[row] == 0; });
  for (Departure& earlier : departures_) {
    auto place = earlier.stayed.begin();
    for (const Index row : support) {
      place = std::find(place, earlier.stayed.end(), row);
      const Index k = place - earlier.stayed.begin();
      if (qp_.beta[row] != earlier.beta_of_stayed[k]) earlier.debts.push_back(k);
    }
  }
  departure.beta_of_stayed = gather(qp_.beta, departure.stayed);
  rows_ = departure.stayed;
  departures_.push_back(std::move(departure));
}

void ActiveSet::catch_up(Departure& departure, Indices positions, Precision precision) {
  std::vector<Index> moved;
  Vector change;
  for (const Index k : positions) {
    const Index row = departure.stayed[k];
    if (qp_.beta[row] == departure.beta_of_stayed[k]) continue;
    moved.push_back(row);
    change.push_back(qp_.beta[row] - std::exchange(departure.beta_of_stayed[k], qp_.beta[row]));
  }
  update_gradient(departure.left, moved, change, precision);
}

bool ActiveSet::has_debts() const {
  return std::ranges::any_of(
      departures_, [](const Departure& each) { return std::ssize(each.debts) >= kFewestDebts; });
}

void ActiveSet::pay_debts(double values, Precision precision) {
  for (Departure& departure : departures_) {
    std::vector<Index>& debts = departure.debts;
    if (values <= 0 || std::ssize(debts) < kFewestDebts) continue;
    const Index count =
        std::clamp<double>(values / departure.left.size(), kFewestDebts, debts.size());
    std::sort(debts.end() - count, debts.end());
    catch_up(departure, Indices(debts).last(count), precision);
    debts.resize(debts.size() - count);
    values -= 1.0 * count * departure.left.size();
  }
}

void ActiveSet::restore(Precision precision) {
  for (Departure& departure : departures_)
    catch_up(departure, index_range(0, std::ssize(departure.stayed)), precision);
  restore_rows();
}

void ActiveSet::restore_rows() {
  departures_.clear();
  rows_ = index_range(0, qp_.size());
}

}  // namespace pylinclf
