#include "selection.hpp"

#include <array>
#include <tuple>
#include <utility>

#include "../../core/route.hpp"
#include "leaders.hpp"

namespace pylinclf {
namespace {

// With a cheap kernel, rounds over this few rows would compute their whole block several times.
constexpr Index kSmallCheapProblem = 1280;

// The working set grows while free variables crowd it, since they need to move together, and
// shrinks while they are few, since its square block then costs more than it saves.
constexpr Index kSmallestSet = 256;
constexpr double kCrowdedShare = 0.5, kSparseShare = 0.35;
constexpr double kSetGrowth = 1.5, kSetDecay = 0.8;

// A local set also has a few violators from anywhere, through which it can change its sum.
constexpr Index kLocalSet = 768, kNeighbours = 690;
// Fewer free variables than this fit in the usual set.
constexpr Index kManyFree = 2 * kLocalSet;
// One round in this many stays global, to move weight between neighbourhoods.
constexpr Index kGlobalPeriod = 6;

// The values of reduction(). The less a set depends on other variables, the better it is solved.
constexpr double kGlobalReduction = 0.2, kLocalReduction = 0.05, kWholeReduction = 1e-3;

}  // namespace

Selection::Selection(const BoxQp& qp, Gram& gram, const Survey& survey)
    : qp_(qp),
      gram_(gram),
      survey_(survey),
      is_member_(qp.size()),
      joined_in_round_(qp.size()),
      size_(kSmallestSet) {}

double Selection::reduction() const {
  if (std::ssize(members_) == qp_.size()) return kWholeReduction;
  return is_local_ ? kLocalReduction : kGlobalReduction;
}

void Selection::drop_departed() {
  std::erase_if(members_, [&](Index row) {
    if (std::ranges::binary_search(survey_.rows(), row)) return false;
    is_member_[row] = false;
    return true;
  });
}

void Selection::choose(Precision precision) {
  ++round_;
  adapt_size();
  const Indices active = survey_.rows();
  const Index small = gram_.cost() < kCostWorthCaching ? kSmallCheapProblem : kSmallProblem;
  if (std::ssize(active) <= std::max(size_, small)) {
    is_local_ = false;
    members_.assign(active.begin(), active.end());
    for (const Index row : members_) is_member_[row] = true;
    return;
  }
  is_local_ = round_ % kGlobalPeriod != 0 && survey_.free_count() >= kManyFree &&
              is_chosen("neighbourhoods");
  keep_newest_free(is_local_ ? 0 : size_ / 2);
  if (is_local_) add_neighbourhood(precision);
  const Index room = (is_local_ ? kLocalSet : size_) - std::ssize(members_);
  add(survey_.worst_violators(room, is_member_));
  std::ranges::sort(members_);
}

void Selection::adapt_size() {
  const Index free = std::ranges::count_if(members_, [&](Index row) { return qp_.is_free(row); });
  if (free > kCrowdedShare * size_) {
    size_ = std::min<Index>(kLargestSet, size_ * kSetGrowth);
  } else if (!is_local_ && free < kSparseShare * size_) {
    size_ = std::max<Index>(kSmallestSet, size_ * kSetDecay);
  }
}

// Keeps `count` members: free ones first, and of those the newest, so that none stays for ever.
void Selection::keep_newest_free(Index count) {
  if (std::ssize(members_) <= count) return;
  std::ranges::nth_element(members_, members_.begin() + count, std::greater{}, [&](Index i) {
    return std::tuple(qp_.is_free(i), joined_in_round_[i], i);
  });
  for (; std::ssize(members_) > count; members_.pop_back()) is_member_[members_.back()] = false;
}

// Takes the row that is furthest from its optimum, and the nearest rows that are free or want to
// leave their bound.
void Selection::add_neighbourhood(Precision precision) {
  const auto [movable, centre] = survey_.movable_rows();
  // Minus half the squared distance, less a constant that would round small kernel values away.
  Vector closeness = gram_.diagonal(movable);
  const double constant = closeness[0];
  for (double& value : closeness) value = (constant - value) / 2;
  gram_.product(movable, std::array{centre}, std::array{1.0}, 1, precision, closeness);

  Leaders nearest(kNeighbours, -kInfinity);
  for (size_t k = 0; k < movable.size(); ++k) {
    if (nearest.would_take(closeness[k])) nearest.take(closeness[k], movable[k]);
  }
  add(nearest.rows());
}

void Selection::add(Indices rows) {
  for (const Index row : rows) {
    members_.push_back(row);
    is_member_[row] = true;
    joined_in_round_[row] = round_;
  }
}

}  // namespace pylinclf
