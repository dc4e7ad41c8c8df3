#include "selection.hpp"

#include <array>
#include <tuple>
#include <utility>

#include "../../core/route.hpp"
#include "leaders.hpp"

namespace pylinclf {
namespace {

// With a cheap kernel, rounds over this few rows would compute their whole block several times,
// once this share of them is free.
constexpr Index kSmallCheapProblem = 1280;
constexpr double kLargeSupport = 0.1;
// To survey an active row and pack it for a product, in multiply-adds.
constexpr double kRoundCostPerRow = 700;

// The working set grows while free variables crowd it, since they need to move together, and
// shrinks while they are few, since its square block then costs more than it saves.
constexpr Index kSmallestSet = 128;
constexpr double kCrowdedShare = 0.5, kSparseShare = 0.35;
constexpr double kSetGrowth = 1.5, kSetDecay = 0.8;

// A local set also has a few violators from anywhere, through which it can change its sum.
constexpr Index kNeighbours = 690;
// Fewer free variables than this fit in the usual set.
constexpr Index kManyFree = 2 * kLocalSet;
// One round in this many stays global, to move weight between neighbourhoods.
constexpr Index kGlobalPeriod = 4;

// The values of reduction(). The less a set depends on other variables, the better it is solved.
constexpr double kGlobalReduction = 0.2, kLocalReduction = 0.05, kWholeReduction = 1e-3;

}  // namespace

Selection::Selection(const BoxQp& qp, Gram& gram, const Survey& survey)
    : qp_(qp), gram_(gram), survey_(survey), is_member_(qp.size()), joined_in_round_(qp.size()) {}

double Selection::reduction() const {
  if (std::ssize(members_) == qp_.size()) return kWholeReduction;
  return is_local_ ? kLocalReduction : kGlobalReduction;
}

void Selection::drop_departed() {
  std::ranges::sort(members_);
  auto next = survey_.rows().begin();
  std::erase_if(members_, [&](Index row) {
    while (next != survey_.rows().end() && *next < row) ++next;
    is_member_[row] = next != survey_.rows().end() && *next == row;
    return !is_member_[row];
  });
}

void Selection::choose(Precision precision) {
  ++round_;
  adapt_size();
  second_part_ = 0;
  const Indices active = survey_.rows();
  const bool is_worth_whole = gram_.cost() < kCostWorthCaching && has_large_support_;
  if (std::ssize(active) <= std::max(size_, is_worth_whole ? kSmallCheapProblem : kSmallProblem)) {
    is_local_ = false;
    members_.assign(active.begin(), active.end());
    for (const Index row : members_) is_member_[row] = true;
    return;
  }
  // The rows of a costly kernel have so many features that none are near neighbours.
  is_local_ = round_ % kGlobalPeriod != 0 && survey_.free_count() >= kManyFree &&
              is_chosen("neighbourhoods", gram_.cost() < kCostWorthCaching);
  keep_newest_free(is_local_ ? 0 : size_ / 2);
  if (!is_local_) {
    add(survey_.worst_violators(size_ - std::ssize(members_), is_member_));
    return void(std::ranges::sort(members_));
  }
  add_local_set(precision);
  const Index first_part = std::ssize(members_);
  add_local_set(precision);
  if (std::ssize(members_) > first_part) second_part_ = first_part;
}

// A round's passes over the active rows should cost no more than its block does.
void Selection::adapt_size() {
  const double balanced =
      std::sqrt(kRoundCostPerRow * survey_.rows().size() / (gram_.cost() + kStreamingCost));
  const Index smallest = std::clamp<double>(balanced, kSmallestSet, kLocalSet);
  const Index free = std::ranges::count_if(members_, [&](Index row) { return qp_.is_free(row); });
  if (free > kCrowdedShare * size_) {
    size_ = std::min<Index>(kLargestSet, size_ * kSetGrowth);
  } else if (!is_local_ && free < kSparseShare * size_) {
    size_ *= kSetDecay;
  }
  size_ = std::max(size_, smallest);
  has_large_support_ |= survey_.free_count() > kLargeSupport * survey_.rows().size();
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
// leave their bound, out of those that are not members yet.
void Selection::add_local_set(Precision precision) {
  const Index first = std::ssize(members_);
  const auto [movable, centre] = survey_.movable_rows(is_member_);
  if (movable.empty()) return;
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
  add(survey_.worst_violators(first + kLocalSet - std::ssize(members_), is_member_));
  std::sort(members_.begin() + first, members_.end());
}

void Selection::add(Indices rows) {
  for (const Index row : rows) {
    members_.push_back(row);
    is_member_[row] = true;
    joined_in_round_[row] = round_;
  }
}

}  // namespace pylinclf
