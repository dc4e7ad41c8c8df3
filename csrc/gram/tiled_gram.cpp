#include "gram/tiled_gram.hpp"

#include "simd/dispatch.hpp"

namespace pylinclf {
namespace {

// A strip of few features and its tile share the first-level cache.
constexpr Index kStripWidth = 128;
constexpr Index kTileBytes = 12 * 1024;
// Rows per task: enough to pay for fetching each strip from the shared cache.
constexpr Index kTaskRows = 96;
// Rows of the float32 copy that one task packs.
constexpr int kShelfBits = 11;
constexpr Index kShelfRows = 1 << kShelfBits;

}  // namespace

TiledGram::TiledGram(const Expression& expression, Team& team)
    : expression_(expression),
      root_(expression.root()),
      team_(team),
      strip_width_(std::max(kStripWidth, root_.traits.tile_cols)) {}

Precision TiledGram::fastest_precision() const {
  return single_rows_.empty() ? Precision::kDouble : Precision::kSingle;
}

void TiledGram::try_single_precision() {
  const auto& comparisons = expression_.comparisons();
  Vector largest_norms(comparisons.size());
  if (!root_.suits_single(largest_norms)) return;  // whatever the data
  const Index rows = expression_.rows();
  single_rows_.resize(comparisons.size());
  for (size_t id = 0; id < comparisons.size(); ++id) {
    const Comparison& comparison = comparisons[id];
    auto& shelves = single_rows_[id];
    shelves.resize(ceil_div(rows, kShelfRows));
    team_.run_ranges(
        rows, kShelfRows, 30.0 * stored_entries(comparison.left), [&](Index begin, Index end) {
          shelves[begin / kShelfRows].pack(comparison, comparison.left, index_range(begin, end));
        });
    for (const PackedRows<float>& shelf : shelves) {
      largest_norms[id] = std::max<double>(largest_norms[id], std::ranges::max(shelf.norms));
    }
    // Zero here may be an underflow.
    if (largest_norms[id] == 0) largest_norms[id] = kInfinity;
  }
  if (!root_.suits_single(largest_norms)) single_rows_.clear();
}

template <class T>
void TiledGram::pack(TaskScratch<T>& scratch, const Matrix Comparison::* side,
                     Indices points) const {
  const auto& comparisons = expression_.comparisons();
  scratch.rows.resize(comparisons.size());
  scratch.spare_tiles.resize(root_.traits.height + 1);
  for (size_t id = 0; id < comparisons.size(); ++id) {
    PackedRows<T>& packed = scratch.rows[id];
    if constexpr (std::is_same_v<T, float>) {
      packed.borrow(single_rows_[id], kShelfBits, points);
    } else {
      packed.pack(comparisons[id], comparisons[id].*side, points);
    }
  }
}

// Rows are packed again for each batch of strips, so many rows want large batches. Few rows do
// better with a batch that stays in the second-level cache.
Index TiledGram::strips_per_batch(Index rows, Index value_bytes) const {
  const Index budget = rows < kTaskRows ? kMegabyte / 2 : 4 * kMegabyte;
  Index strip_bytes = strip_width_ * value_bytes;
  for (const Comparison& comparison : expression_.comparisons()) {
    strip_bytes += strip_width_ * value_bytes * comparison.depth;
    if (comparison.has_rare_features()) strip_bytes += comparison.right.cols * sizeof(Column);
  }
  return std::max<Index>(budget / strip_bytes, std::min(team_.size(), 4));
}

// Calls consume(tile, first row, first column) over all of K[rows, cols]. A row meets its tiles
// from left to right, one at a time.
template <class T, class Consumer>
void TiledGram::for_each_tile(Indices rows, Indices cols, Consumer consume) {
  if (rows.empty()) return;
  Pools<T>& pools = std::get<Pools<T>>(pools_);
  const auto& comparisons = expression_.comparisons();
  const Index operands = std::ssize(comparisons);
  const Index lanes = simd::tile_ops<T>().lanes;
  const Index tile_rows =
      std::max<Index>(root_.traits.tile_rows, kTileBytes / (kStripWidth * sizeof(T)));
  const Index task_rows = std::max(tile_rows, kTaskRows);
  const Index batch_cols = strips_per_batch(std::ssize(rows), sizeof(T)) * strip_width_;
  const auto strips = pools.strips.borrow();

  for (Index batch_start = 0; batch_start < std::ssize(cols); batch_start += batch_cols) {
    const Indices batch = slice(cols, batch_start, batch_cols);
    const Index strip_count = ceil_div(std::ssize(batch), strip_width_);
    if (std::ssize(*strips) < strip_count * operands) strips->resize(strip_count * operands);

    constexpr double kPackingCost = 30;  // in kernel values
    team_.run(strip_count, kPackingCost * cost() * batch.size(), [&](Index strip) {
      const auto scratch = pools.tasks.borrow();
      pack(*scratch, &Comparison::right, slice(batch, strip * strip_width_, strip_width_));
      for (Index id = 0; id < operands; ++id) {
        (*strips)[strip * operands + id].pack(comparisons[id], scratch->rows[id]);
      }
    });

    const double work = cost() * rows.size() * round_up(std::ssize(batch), lanes);
    team_.run_ranges(std::ssize(rows), task_rows, work, [&](Index begin, Index end) {
      const auto scratch = pools.tasks.borrow();
      const Indices task = rows.subspan(begin, end - begin);
      pack(*scratch, &Comparison::left, task);
      T* values = scratch->tile.reserve(tile_rows * strip_width_);
      for (Index strip = 0; strip < strip_count; ++strip) {
        team_.control().poll();
        for (Index first = 0; first < std::ssize(task); first += tile_rows) {
          const TileRequest<T> request{
              .rows = slice(task, first, tile_rows),
              .cols = slice(batch, strip * strip_width_, strip_width_),
              .packed_rows = scratch->rows,
              .first_packed_row = first,
              .strips = std::span(*strips).subspan(strip * operands, operands),
              .is_diagonal = false,
              .spare_tiles = scratch->spare_tiles};
          const simd::Tile<T> tile{values, std::ssize(request.rows),
                                   round_up(std::ssize(request.cols), lanes)};
          root_.evaluate(request, tile);
          consume(tile, begin + first, batch_start + strip * strip_width_);
        }
      }
    });
  }
}

template <class T>
void TiledGram::fill(Indices rows, Indices cols, Lines<T> out) {
  for_each_tile<T>(rows, cols, [&](simd::Tile<T> tile, Index first_row, Index first_col) {
    const Index width = std::min(tile.width, std::ssize(cols) - first_col);
    if (out.are_columns) {
      simd::tile_ops<T>().store_columns(tile, width, &out.lines[first_col], first_row);
    } else {
      for (Index i = 0; i < tile.rows; ++i) {
        std::copy_n(tile.values + i * tile.width, width, out.lines[first_row + i] + first_col);
      }
    }
  });
}

template <class T>
void TiledGram::multiply(Indices rows, Indices cols, Values coef, Index outputs,
                         std::span<double> sums) {
  const auto& ops = simd::tile_ops<T>();
  const Index padded_cols = round_up(std::ssize(cols), ops.lanes);
  const Buffer<T> by_strip(padded_cols * outputs);  // [strip][output][strip width]
  for (Index first = 0; first < padded_cols; first += strip_width_) {
    const Index width = std::min(strip_width_, padded_cols - first);
    for (Index output = 0; output < outputs; ++output) {
      T* out = &by_strip[first * outputs + output * width];
      for (Index col = first; col < first + width; ++col) {
        *out++ = col < std::ssize(cols) ? coef[col * outputs + output] : 0;
      }
    }
  }
  for_each_tile<T>(rows, cols, [&](simd::Tile<T> tile, Index first_row, Index first_col) {
    ops.accumulate(tile, &by_strip[first_col * outputs], outputs, &sums[first_row * outputs]);
  });
}

void TiledGram::product(Indices rows, Indices cols, Values coef, Index outputs, Precision precision,
                        std::span<double> sums) {
  precision == Precision::kSingle ? multiply<float>(rows, cols, coef, outputs, sums)
                                  : multiply<double>(rows, cols, coef, outputs, sums);
}

Vector TiledGram::diagonal(Indices rows) {
  Vector values(rows.size());
  team_.run_ranges(
      std::ssize(rows), kStripWidth, 30 * cost() * rows.size(), [&](Index begin, Index end) {
        const auto scratch = std::get<Pools<double>>(pools_).tasks.borrow();
        const Indices points = rows.subspan(begin, end - begin);
        pack(*scratch, &Comparison::right, points);
        const simd::Tile<double> tile{scratch->tile.reserve(kStripWidth), 1,
                                      round_up(end - begin, simd::tile_ops<double>().lanes)};
        root_.evaluate({points, points, scratch->rows, 0, {}, true, scratch->spare_tiles}, tile);
        std::copy_n(tile.values, end - begin, &values[begin]);
      });
  return values;
}

template void TiledGram::fill(Indices, Indices, Lines<float>);
template void TiledGram::fill(Indices, Indices, Lines<double>);

void fill_symmetric(Gram& gram, Index size, double* out, Team& team) {
  constexpr Index kBand = 384;
  constexpr Index kMirrorBlock = 32;
  const std::vector<Index> all = index_range(0, size);
  const Vector diagonal = gram.diagonal(all);
  const double work = gram.cost() * size * size / 2;
  team.run_ranges(size, kBand, work, [&](Index top, Index bottom) {
    const std::vector<double*> lines = line_starts(out + top * (size + 1), bottom - top, size);
    gram.block(Indices(all).subspan(top, bottom - top), Indices(all).subspan(top), {lines});
    for (Index i = top; i < bottom; ++i) out[i * (size + 1)] = diagonal[i];
  });
  team.run_ranges(size, kMirrorBlock, 10.0 * size * size, [&](Index top, Index bottom) {
    for (Index left = 0; left < bottom; left += kMirrorBlock) {
      for (Index i = top; i < bottom; ++i) {
        const Index right = std::min(left + kMirrorBlock, i);
        for (Index j = left; j < right; ++j) out[i * size + j] = out[j * size + i];
      }
    }
  });
}

}  // namespace pylinclf
