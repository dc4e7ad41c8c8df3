#include "distinct_rows.hpp"

#include <bit>

#include "../../core/route.hpp"
#include "../../gram/row_reading.hpp"

namespace pylinclf {
namespace {

uint64_t scramble(uint64_t bits) {
  bits *= 0x9e3779b97f4a7c15;  // 2^64 over the golden ratio
  return bits ^ (bits >> 32);
}

// Zero for a value of zero, whether or not that is stored.
uint64_t entry_hash(Index col, double value) {
  const uint64_t bits = std::bit_cast<uint64_t>(value + 0.0);
  return (bits ^ (bits >> 32)) * scramble(col + 1);
}

bool have_equal_entries(const Matrix& matrix, Index a, Index b) {
  bool is_equal = true;
  for_each_entry_of_both(matrix, a, matrix, b, [&](double u, double v) { is_equal &= u == v; });
  return is_equal;
}

}  // namespace

DistinctRows::DistinctRows(const Expression* expression, const SvmProblem& problem, Team& team)
    : bounds_(problem.bounds),
      firsts_(index_range(0, std::ssize(bounds_))),
      next_(bounds_.size(), kNone) {
  std::erase_if(firsts_, [&](Index row) { return bounds_[row] == 0; });
  if (!expression || !expression->root().traits.sees_only_rows || !is_chosen("equal_rows")) return;

  const auto target = [&](Index row) -> double {
    if (problem.machine == Machine::kOneClass) return 0;
    return problem.machine == Machine::kRegressor ? problem.real.values[row] : problem.labels[row];
  };
  std::vector<uint64_t> hashes(bounds_.size());
  const double work = kStreamingCost * expression->root().traits.cost * firsts_.size();
  team.run_ranges(std::ssize(firsts_), kLightTaskRows, work, [&](Index begin, Index end) {
    for (const Index row : Indices(firsts_).subspan(begin, end - begin)) {
      uint64_t hash = entry_hash(0, target(row));
      for (const Comparison& comparison : expression->comparisons()) {
        hash = scramble(hash);
        const auto add = [&](Index col, double value) { hash += entry_hash(col, value); };
        comparison.skips_zeros ? for_each_nonzero(comparison.right, row, add)
                               : for_each_entry(comparison.right, row, add);
      }
      hashes[row] = scramble(scramble(hash));
    }
  });
  const auto are_equal = [&](Index a, Index b) {
    return hashes[a] == hashes[b] && target(a) == target(b) &&
           std::ranges::all_of(expression->comparisons(), [&](const Comparison& comparison) {
             return have_equal_entries(comparison.right, a, b);
           });
  };
  // An open-addressed table of the latest row of each kind.
  std::vector<Index> latest(std::bit_ceil(2 * firsts_.size() + 1), kNone);
  std::vector<char> is_repeat(bounds_.size());
  for (const Index row : firsts_) {
    team.control().poll_at_step(row);
    size_t slot = hashes[row] & (latest.size() - 1);
    while (latest[slot] != kNone && !are_equal(latest[slot], row))
      slot = (slot + 1) & (latest.size() - 1);
    if ((is_repeat[row] = latest[slot] != kNone)) next_[latest[slot]] = row;
    latest[slot] = row;
  }
  std::erase_if(firsts_, [&](Index row) { return is_repeat[row]; });
}

}  // namespace pylinclf
