#include "gram/cached_gram.hpp"

#include "simd/dispatch.hpp"

namespace pylinclf {
namespace {

// Storing a value and reading it back takes about as long as this many multiply-adds.
constexpr double kCostWorthCaching = 100;
// Room for the columns that are computed in passing.
constexpr Index kPassingBytes = 8 * kMegabyte;
constexpr Index kRowsPerTask = 1024;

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
    // With few rows left, a whole column costs far more than it can save, unless there is room
    // to keep it until they all return.
    store_missing(cols, 2 * rows.size() >= all_rows_.size());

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

  // Fills free slots and then, if `may_evict`, those that were used longest ago.
  void store_missing(Indices cols, bool may_evict) {
    ++clock_;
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
      std::erase_if(stale, [&](Index slot) { return slots_[slot].last_use == clock_; });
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
      const Index count = end - begin;
      const Indices mine = rows.subspan(begin, count);
      const bool contiguous = std::ranges::equal(mine, slice(Indices(all_rows_), mine[0], count));
      Vector totals(outputs * count);
      for (Index k = 0; k < outputs * count; ++k) {
        totals[k % outputs * count + k / outputs] = sums[begin * outputs + k];
      }
      T picked[kRowsPerTask];
      const T* next_passing = passing_.data();
      for (Index j = 0; j < std::ssize(cols); ++j) {
        const T* values = find(cols[j]);
        if (!values) {
          values = next_passing + begin;
          next_passing += rows.size();
        } else if (contiguous) {
          values += mine[0];
        } else {
          std::ranges::transform(mine, picked, [=](Index row) { return values[row]; });
          values = picked;
        }
        for (Index output = 0; output < outputs; ++output) {
          add_scaled(coef[j * outputs + output], values, count, &totals[output * count]);
        }
      }
      for (Index k = 0; k < outputs * count; ++k) {
        sums[begin * outputs + k] = totals[k % outputs * count + k / outputs];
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
