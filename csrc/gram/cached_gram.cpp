#include "gram/cached_gram.hpp"

#include "simd/dispatch.hpp"

namespace pylinclf {
namespace {

// Storing a value and reading it back takes about as long as this many multiply-adds.
constexpr double kCostWorthCaching = 100;
// Room for the columns that are computed in passing.
constexpr Index kPassingBytes = 32 * kMegabyte;
constexpr Index kRowsPerTask = 1024;
// Rows that are at most this far apart, on average, are cheaper to sum through than to pick out.
constexpr Index kWidestSpacing = 4;
// A round that is longer than this many times the cache gains little from it.
constexpr Index kRoundInCapacities = 4;

template <class T>
class CachedGram : public GramWrapper {
 public:
  CachedGram(Gram& gram, Index size, Index bytes, Buffer<std::byte>& memory, Team& team)
      : GramWrapper(gram),
        team_(team),
        all_rows_(index_range(0, size)),
        stride_(round_up(size, 16)),
        capacity_(std::min<Index>(size, bytes / (stride_ * sizeof(T)))),
        columns_(reinterpret_cast<T*>(memory.reserve(capacity_ * stride_ * sizeof(T)))),
        slot_of_(size, kAbsent) {}

  using GramWrapper::block;

  void block(Indices rows, Indices cols, Lines<T> out) override {
    if (!out.are_columns) std::swap(rows, cols);  // by symmetry
    std::vector<Index> missing;
    std::vector<T*> missing_lines;
    for (Index j = 0; j < std::ssize(cols); ++j) {
      if (find(cols[j])) continue;
      missing.push_back(cols[j]);
      missing_lines.push_back(out.lines[j]);
    }
    inner_.block(rows, missing, Lines<T>{missing_lines, true});
    team_.run_ranges(
        std::ssize(cols), 32, 30.0 * rows.size() * cols.size(), [&](Index begin, Index end) {
          for (Index j = begin; j < end; ++j) {
            if (const T* column = find(cols[j])) {
              std::ranges::transform(rows, out.lines[j], [=](Index row) { return column[row]; });
            }
          }
        });
  }

  void product(Indices rows, Indices cols, Values coef, Index outputs, Precision precision,
               std::span<double> sums) override {
    if (precision != fastest_precision()) {
      return inner_.product(rows, cols, coef, outputs, precision, sums);
    }
    if (rows.empty()) return;
    store_missing(cols, std::ssize(rows));

    const Index passing_limit = std::max<Index>(kPassingBytes / (rows.size() * sizeof(T)), 16);
    for (Index begin = 0, end = 0; begin < std::ssize(cols); begin = end) {
      std::vector<Index> missing;
      for (; end < std::ssize(cols) && std::ssize(missing) < passing_limit; ++end) {
        if (!find(cols[end])) missing.push_back(cols[end]);
      }
      passing_.reserve(missing.size() * rows.size());
      const auto lines = line_starts(passing_.data(), missing.size(), rows.size());
      inner_.block(rows, missing, Lines<T>{lines, true});
      add_columns(rows, cols.subspan(begin, end - begin), coef.subspan(begin * outputs), outputs,
                  sums);
    }
  }

 private:
  static constexpr Index kAbsent = -1;

  struct Slot {
    Index column;
    Index last_use;
  };

  T* find(Index col) const {
    return slot_of_[col] == kAbsent ? nullptr : columns_ + slot_of_[col] * stride_;
  }

  // Fills free slots, and then those that have fallen out of use. SMO goes round its free
  // variables, so evicting a column that is merely the oldest would lose each just before its turn.
  void store_missing(Indices cols, Index active_rows) {
    // With few rows left, a whole column costs far more than it can save.
    const bool may_evict = 2 * active_rows >= std::ssize(all_rows_);
    const Index last_round =
        clock_ - std::min<Index>(2 * active_rows, kRoundInCapacities * capacity_);
    clock_ += std::ssize(cols);
    std::vector<Index> missing;
    for (const Index col : cols) {
      if (find(col)) {
        slots_[slot_of_[col]].last_use = clock_;
      } else {
        missing.push_back(col);
      }
    }
    const Index used = std::ssize(slots_);
    std::vector<Index> targets = index_range(used, std::min(capacity_, used + std::ssize(missing)));
    if (may_evict && targets.size() < missing.size()) {
      std::vector<Index> stale = index_range(0, used);
      std::erase_if(stale, [&](Index slot) { return slots_[slot].last_use > last_round; });
      std::ranges::sort(stale, {}, [&](Index slot) { return slots_[slot].last_use; });
      stale.resize(std::min(stale.size(), missing.size() - targets.size()));
      for (const Index slot : stale) slot_of_[slots_[slot].column] = kAbsent;
      targets.insert(targets.end(), stale.begin(), stale.end());
    }
    slots_.resize(std::min(capacity_, used + std::ssize(missing)));
    missing.resize(targets.size());
    std::vector<T*> lines;
    for (size_t k = 0; k < targets.size(); ++k) {
      slots_[targets[k]] = {missing[k], clock_};
      slot_of_[missing[k]] = targets[k];
      lines.push_back(find(missing[k]));
    }
    inner_.block(all_rows_, missing, Lines<T>{lines, true});
  }

  // Columns that are not cached are next in line in `passing_`.
  void add_columns(Indices rows, Indices cols, Values coef, Index outputs, std::span<double> sums) {
    const auto add_scaled = simd::tile_ops<T>().add_scaled;
    const double work = 10.0 * rows.size() * cols.size() * outputs;
    team_.run_ranges(std::ssize(rows), kRowsPerTask, work, [&](Index begin, Index end) {
      const Indices mine = rows.subspan(begin, end - begin);
      const Index count = end - begin, first = mine[0], extent = mine.back() - first + 1;
      const bool sums_through =
          extent <= kWidestSpacing * count &&
          std::ranges::adjacent_find(mine, std::greater_equal{}) == mine.end();
      const Index width = sums_through ? extent : count;
      const auto place = [&](Index k) { return sums_through ? mine[k] - first : k; };
      Vector totals(outputs * width);
      for (Index k = 0; k < count; ++k) {
        for (Index o = 0; o < outputs; ++o)
          totals[o * width + place(k)] = sums[(begin + k) * outputs + o];
      }
      std::vector<T> arranged(width);
      const T* next_passing = passing_.data() + begin;
      for (Index j = 0; j < std::ssize(cols); ++j) {
        const T* column = find(cols[j]);
        const T* values = arranged.data();
        if (column && sums_through) {
          values = column + first;
        } else if (column) {
          for (Index k = 0; k < count; ++k) arranged[k] = column[mine[k]];
        } else if (width == count) {
          values = next_passing;
        } else {
          for (Index k = 0; k < count; ++k) arranged[mine[k] - first] = next_passing[k];
        }
        if (!column) next_passing += rows.size();
        for (Index output = 0; output < outputs; ++output) {
          add_scaled(coef[j * outputs + output], values, width, &totals[output * width]);
        }
      }
      for (Index k = 0; k < count; ++k) {
        for (Index o = 0; o < outputs; ++o)
          sums[(begin + k) * outputs + o] = totals[o * width + place(k)];
      }
    });
  }

  Team& team_;
  const std::vector<Index> all_rows_;
  const Index stride_;
  const Index capacity_;
  T* const columns_;
  std::vector<Index> slot_of_;
  std::vector<Slot> slots_;
  Index clock_ = 0;
  Buffer<T> passing_;
};

}  // namespace

std::unique_ptr<Gram> make_cached_gram(Gram& gram, Index size, Index bytes,
                                       Buffer<std::byte>& memory, Team& team) {
  if (gram.cost() < kCostWorthCaching || size == 0) return std::make_unique<GramWrapper>(gram);
  if (gram.fastest_precision() == Precision::kSingle) {
    return std::make_unique<CachedGram<float>>(gram, size, bytes, memory, team);
  }
  return std::make_unique<CachedGram<double>>(gram, size, bytes, memory, team);
}

}  // namespace pylinclf
