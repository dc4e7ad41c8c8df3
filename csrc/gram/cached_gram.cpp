#include "cached_gram.hpp"

#include "../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// Room for passing columns: those that are computed for one product and not cached.
constexpr Index kPassingBytes = 32 * kMegabyte;
constexpr Index kFewestPassing = 16;
// On top of the cache, packed points may take this fraction of its size.
constexpr Index kCacheToStrips = 4;
// Whole columns are much faster to compute from strips that stay packed. They are used if a product
// needs at least this share of their rows.
constexpr double kWholeColumnShare = 0.7;
// A product over a smaller share of the rows caches nothing: whole columns would cost too much.
constexpr double kLeastShareToStore = 0.05;
// With kLightTaskRows rows, a task reads whole pages of each column, and takes some microseconds.
constexpr Index kColumnsPerTask = 32;
// If the wanted rows are at most this far apart on average, it is cheaper to sum over the gaps too
// than to gather the rows.
constexpr Index kWidestSpacing = 4;
// A column may be evicted once it has gone unused for a round, in which SMO visits its active rows.
// A round counts as at most this many times the capacity, in column requests.
constexpr Index kRoundInCapacities = 4;

template <class T>
class CachedGram : public GramWrapper {
 public:
  CachedGram(Gram& gram, Index size, Index bytes, Buffer<std::byte>& memory, Team& team)
      : GramWrapper(gram),
        team_(team),
        all_rows_(index_range(0, size)),
        stride_(round_up(size, kCacheLine / sizeof(T))),
        capacity_(std::min<Index>(size, bytes / (stride_ * sizeof(T)))),
        columns_(reinterpret_cast<T*>(memory.reserve(capacity_ * stride_ * sizeof(T)))),
        slot_of_(size, kNone),
        fill_kept_(gram.keep_columns(all_rows_, bytes / kCacheToStrips)) {}

  using GramWrapper::block;

  // Columns are added up in float64.
  double product_rounding() const override { return 0; }

  void symmetric_product(Indices points, Values coef, Index outputs, Accuracy accuracy,
                         std::span<double> sums) override {
    if (accuracy.precision != fastest_precision())
      return inner_.symmetric_product(points, coef, outputs, accuracy, sums);
    product(points, points, coef, outputs, accuracy, sums);
  }

  void block(Indices rows, Indices cols, Lines<T> out) override {
    if (!out.are_columns) std::swap(rows, cols);  // by symmetry
    std::vector<Index> missing;
    std::vector<T*> missing_lines;
    for (Index j = 0; j < std::ssize(cols); ++j) {
      if (find(cols[j])) continue;
      missing.push_back(cols[j]);
      missing_lines.push_back(out.lines[j]);
    }
    // float32 values are symmetric to the last bit, so a stored column serves as a row too.
    const bool mirrors = std::is_same_v<T, float> && std::ranges::equal(rows, cols);
    inner_.block(mirrors ? missing : rows, missing, Lines<T>{missing_lines, true});
    team_.run_ranges(std::ssize(cols), kColumnsPerTask, kGatherCost * rows.size() * cols.size(),
                     [&](Index begin, Index end) {
                       for (Index j = begin; j < end; ++j) {
                         if (const T* column = find(cols[j])) {
                           std::ranges::transform(rows, out.lines[j],
                                                  [=](Index row) { return column[row]; });
                         }
                       }
                     });
    if (mirrors && missing.size() < cols.size()) mirror_stored_lines(cols, out.lines);
  }

  void product(Indices rows, Indices cols, Values coef, Index outputs, Accuracy accuracy,
               std::span<double> sums) override {
    if (accuracy.precision != fastest_precision()) {
      return inner_.product(rows, cols, coef, outputs, accuracy, sums);
    }
    if (rows.empty()) return;
    if (rows.size() >= kLeastShareToStore * all_rows_.size()) store_missing(cols, std::ssize(rows));

    const bool whole = fill_kept_ && rows.size() >= kWholeColumnShare * all_rows_.size();
    const Index length = whole ? stride_ : std::ssize(rows);
    const Index passing_limit =
        std::max<Index>(kPassingBytes / (length * sizeof(T)), kFewestPassing);
    for (Index begin = 0, end = 0; begin < std::ssize(cols); begin = end) {
      std::vector<Index> missing;
      for (; end < std::ssize(cols) && std::ssize(missing) < passing_limit; ++end) {
        if (!find(cols[end])) missing.push_back(cols[end]);
      }
      const auto lines =
          line_starts(passing_.reserve(missing.size() * length), missing.size(), length);
      whole ? fill_whole(missing, lines) : inner_.block(rows, missing, Lines<T>{lines, true});
      std::vector<ColumnValues> columns;
      auto passing = lines.begin();
      for (const Index col : cols.subspan(begin, end - begin)) {
        columns.push_back(find(col) ? ColumnValues{find(col), true}
                                    : ColumnValues{*passing++, whole});
      }
      add_columns(rows, columns, coef.subspan(begin * outputs), outputs, sums);
    }
  }

 private:
  struct Slot {
    Index column;
    Index last_use;
  };

  struct ColumnValues {
    const T* values;
    bool is_whole;  // or else it has only the rows of one product
  };

  T* find(Index col) const {
    return slot_of_[col] == kNone ? nullptr : columns_ + slot_of_[col] * stride_;
  }

  // Completes a square block. The line of an uncached point starts out with only its values against
  // the other uncached points, side by side. This spreads them to their places, and fills the gaps
  // by symmetry from the lines of the cached points.
  void mirror_stored_lines(Indices points, std::span<T* const> lines) {
    std::vector<Index> stored, missing;
    for (Index k = 0; k < std::ssize(points); ++k)
      (find(points[k]) ? stored : missing).push_back(k);
    const double work = kGatherCost * missing.size() * points.size();
    team_.run_ranges(std::ssize(missing), kColumnsPerTask, work, [&](Index begin, Index end) {
      const Indices mine = Indices(missing).subspan(begin, end - begin);
      for (const Index j : mine) {
        for (Index k = std::ssize(missing); k-- > 0;) lines[j][missing[k]] = lines[j][k];
      }
      for (const Index i : stored) {
        for (const Index j : mine) lines[j][i] = lines[i][j];
      }
    });
  }

  // Fills free slots, and then those whose columns have fallen out of use. SMO cycles through its
  // free variables, so plain LRU eviction would drop each column just before it is needed.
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
      for (const Index slot : stale) slot_of_[slots_[slot].column] = kNone;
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
    fill_whole(missing, lines);
  }

  // By symmetry, a column is a row.
  void fill_whole(Indices cols, std::span<T* const> lines) {
    if constexpr (std::is_same_v<T, float>) {
      if (fill_kept_) return fill_kept_(cols, lines);
    }
    inner_.block(all_rows_, cols, Lines<T>{lines, true});
  }

  void add_columns(Indices rows, std::span<const ColumnValues> columns, Values coef, Index outputs,
                   std::span<double> sums) {
    constexpr Index kGroup = simd::kLinesAtOnce;
    const double work = kStreamingCost * rows.size() * columns.size() * outputs;
    team_.run_ranges(std::ssize(rows), kLightTaskRows, work, [&](Index begin, Index end) {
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
      // Column j, laid out like this task's totals. That may take a copy.
      const auto arrange = [&](Index j, T* copy) -> const T* {
        const auto [values, is_whole] = columns[j];
        if (is_whole && sums_through) return values + first;
        if (!is_whole && width == count) return values + begin;
        for (Index k = 0; k < count; ++k) copy[place(k)] = values[is_whole ? mine[k] : begin + k];
        return copy;
      };
      std::vector<T> copies(kGroup * width);
      for (Index start = 0; start < std::ssize(columns); start += kGroup) {
        const Index group = std::min(kGroup, std::ssize(columns) - start);
        const T* lines[kGroup];
        double factors[kGroup];
        for (Index j = 0; j < group; ++j) lines[j] = arrange(start + j, &copies[j * width]);
        for (Index o = 0; o < outputs; ++o) {
          for (Index j = 0; j < group; ++j) factors[j] = coef[(start + j) * outputs + o];
          simd::tile_ops<T>().add_lines(factors, lines, group, width, &totals[o * width]);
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
  const RowFiller fill_kept_;
  std::vector<Slot> slots_;
  Index clock_ = 0;
  Buffer<T> passing_;
};

}  // namespace

std::unique_ptr<Gram> make_cached_gram(Gram& gram, Index bytes, Buffer<std::byte>& memory,
                                       Team& team) {
  const Index size = gram.size();
  require(bytes >= 0, "the cache size must not be negative");
  if (gram.cost() < kCostWorthCaching || size == 0) return std::make_unique<GramWrapper>(gram);
  if (gram.fastest_precision() == Precision::kSingle) {
    return std::make_unique<CachedGram<float>>(gram, size, bytes, memory, team);
  }
  return std::make_unique<CachedGram<double>>(gram, size, bytes, memory, team);
}

}  // namespace pylinclf
