#include "tiled_gram.hpp"

#include "../simd/finite.hpp"

namespace pylinclf {
namespace {

// A strip of few features and its tile share the first-level cache.
constexpr Index kStripWidth = 128;
constexpr Index kTileBytes = 12 * 1024;
// Rows per task: enough to pay for fetching each strip from the shared cache.
constexpr Index kTaskRows = 96;
// Kept columns per task: a thread that stays with a few strips finds them in its own cache.
constexpr Index kBandWidth = 1024;
// The float32 copy of X is stored in shelves: chunks of this many rows, each packed by one task.
constexpr int kShelfBits = 11;
constexpr Index kShelfRows = 1 << kShelfBits;
// Strips are packed a batch at a time. The rows must be packed again for each batch, so a batch is
// as large as the shared cache allows. Even if strips are huge, it has one for each of up to
// kPackers threads.
constexpr Index kBatchBytes = 4 * kMegabyte;
constexpr int kPackers = 4;
// Packing a point takes about as long as this many of its kernel values.
constexpr double kPackingCost = 30;
// A float32 fit is of little use if a kernel value may keep only two digits.
constexpr double kMostRounding = 4e-3;
// Copying K[i, j] to K[j, i] takes nearly as long as this many multiply-adds.
constexpr double kCostWorthMirroring = 60;
// Columns that a symmetric product takes at a time. Each task has its own sums for them.
constexpr Index kSymmetricBand = 1024;
// Very wide rows are packed a few at a time, in about this much memory for a task or a strip.
constexpr Index kPackedBytes = 4 * kMegabyte;

// A consumer of tiles that writes them to a block of `cols` columns.
template <class T>
void store_tile(Lines<T> out, Index cols, simd::Tile<T> tile, Index first_row, Index first_col) {
  const Index width = std::min(tile.width, cols - first_col);
  if (out.are_columns) {
    return simd::tile_ops<T>().store_columns(tile, width, &out.lines[first_col], first_row);
  }
  for (Index i = 0; i < tile.rows; ++i) {
    std::copy_n(tile.values + i * tile.width, width, out.lines[first_row + i] + first_col);
  }
}

}  // namespace

TiledGram::TiledGram(const Expression& expression, Team& team)
    : expression_(expression), root_(expression.root()), team_(team) {
  for (const Comparison& comparison : expression.comparisons()) {
    if (!comparison.skips_zeros) dense_features_ += comparison.depth;
  }
}

Precision TiledGram::fastest_precision() const {
  return rounding_bounds_.empty() ? Precision::kDouble : Precision::kSingle;
}

void TiledGram::require_block(Indices rows, Indices cols, Precision precision) const {
  require_indices(rows, expression_.rows(), "rows");
  require_indices(cols, expression_.cols(), "cols");
  require(precision == Precision::kDouble || fastest_precision() == Precision::kSingle,
          "this kernel matrix has no float32 values");
}

void TiledGram::require_points(Indices points) const {
  expression_.require_square();
  require_indices(points, expression_.rows(), "rows");
}

std::vector<RoundingBound> TiledGram::rounding_bounds(Indices rows) const {
  require_block(rows, {}, Precision::kSingle);
  return gather(rounding_bounds_, rows);
}

void TiledGram::try_single_precision() {
  expression_.require_square();
  const auto is_tolerable = [](RoundingBound bound) { return bound.rounding <= kMostRounding; };
  const Index rows = expression_.rows();
  const std::vector<RowSummary> harmless(operands(), RowSummary{});
  if (rows == 0 || !is_tolerable(root_.rounding_bound(0, harmless))) return;  // whatever the data

  single_rows_.resize(operands());
  for (auto& shelves : single_rows_) shelves.resize(ceil_div(rows, kShelfRows));
  std::vector<RoundingBound> bounds(rows);
  team_.run_ranges(rows, kShelfRows, kPackingCost * cost() * rows, [&](Index begin, Index end) {
    const Index shelf = begin / kShelfRows;
    for (Index id = 0; id < operands(); ++id) {
      const Comparison& comparison = expression_.comparison(id);
      single_rows_[id][shelf].pack(comparison, comparison.left, index_range(begin, end));
    }
    std::vector<RowSummary> summaries(operands());
    for (Index row = begin; row < end; ++row) {
      for (Index id = 0; id < operands(); ++id) {
        summaries[id] =
            summarise_row(expression_.comparison(id), single_rows_[id][shelf], row - begin);
      }
      bounds[row] = root_.rounding_bound(row, summaries);
    }
  });
  if (std::ranges::all_of(bounds, is_tolerable)) {
    rounding_bounds_ = std::move(bounds);
  } else {
    single_rows_.clear();
  }
}

// Counts the roundings of one term: its coefficient is converted and multiplied, it is summed along
// its strip in one vector lane, and the lanes, 16 at most, are joined in four steps. The strips are
// added up in float64.
double TiledGram::product_rounding() const {
  return relative_error(2 + strip_width<float>() / simd::tile_ops<float>().lanes + 4);
}

template <class T>
void TiledGram::pack(Packed<T>& packed, const Matrix Comparison::* side, Indices points) const {
  packed.points = points;
  packed.operands.resize(operands());
  for (Index id = 0; id < operands(); ++id) {
    if constexpr (std::is_same_v<T, float>) {
      packed.operands[id].borrow(single_rows_[id], kShelfBits, points);
    } else {
      packed.operands[id].pack(expression_.comparison(id), expression_.comparison(id).*side,
                               points);
    }
  }
}

template <class T>
void TiledGram::pack_strip(Indices cols, Packed<T>& scratch, Strip<T>* strip) const {
  pack(scratch, &Comparison::right, cols);
  for (Index id = 0; id < operands(); ++id) {
    strip[id].pack(expression_.comparison(id), scratch.operands[id]);
  }
}

template <class T>
void TiledGram::pack_strips(Indices cols, Strips<T>& strips) {
  const Index width = strip_width<T>();
  const Index count = ceil_div(std::ssize(cols), width);
  if (std::ssize(strips) < count * operands()) strips.resize(count * operands());
  team_.run(count, kPackingCost * cost() * cols.size(), [&](Index strip) {
    const auto scratch = std::get<Pools<T>>(pools_).tasks.borrow();
    pack_strip(slice(cols, strip * width, width), scratch->rows,
               strips.data() + strip * operands());
  });
}

template <class T>
Index TiledGram::strip_width() const {
  const Index wanted = root_.traits.tile_cols;
  const auto& ops = simd::tile_ops<T>();
  const Index usual = wanted ? round_up(wanted, ops.dense_panel_width) : kStripWidth;
  const Index fitting = kPackedBytes / (sizeof(T) * (dense_features_ + 1));
  return std::clamp(fitting / ops.lanes * ops.lanes, ops.lanes, usual);
}

Index TiledGram::task_rows() const {
  constexpr Index kStep = simd::kTileRowStep;
  const Index fitting = kPackedBytes / (sizeof(double) * (dense_features_ + 1));
  return std::clamp(fitting / kStep * kStep, kStep, std::max(root_.traits.tile_rows, kTaskRows));
}

template <class T>
Index TiledGram::strips_per_batch() const {
  return std::max<Index>(kBatchBytes / strip_bytes<T>(), std::min(team_.size(), kPackers));
}

template <class T>
Index TiledGram::strip_bytes() const {
  const Index width = strip_width<T>();
  Index bytes = width * sizeof(T);
  for (const Comparison& comparison : expression_.comparisons()) {
    bytes += width * sizeof(T) * comparison.depth;
    if (!comparison.has_rare_features()) continue;
    bytes += comparison.right.cols * sizeof(Column);
    bytes += width * comparison.entries_per_row * (sizeof(T) + sizeof(Column));
  }
  return bytes;
}

// Calls consume(tile, first row) down one strip.
template <class T, class Consumer>
void TiledGram::sweep_strip(const Packed<T>& rows, Indices cols, const Strip<T>* strip,
                            TaskScratch<T>& scratch, Consumer consume) const {
  const Index tile_rows =
      std::max<Index>(root_.traits.tile_rows, kTileBytes / (kStripWidth * sizeof(T)));
  const Index width = round_up(std::ssize(cols), simd::tile_ops<T>().lanes);
  const Index most_rows = std::min(tile_rows, std::ssize(rows.points));
  T* values = scratch.tile.reserve(round_up(most_rows, simd::kTileRowStep) * width);
  scratch.spare_tiles.resize(root_.traits.height + 1);
  team_.control().poll();
  for (Index first = 0; first < std::ssize(rows.points); first += tile_rows) {
    const TileRequest<T> request{.rows = slice(rows.points, first, tile_rows),
                                 .cols = cols,
                                 .packed_rows = rows.operands,
                                 .first_packed_row = first,
                                 .strips = {strip, rows.operands.size()},
                                 .is_diagonal = false,
                                 .spare_tiles = scratch.spare_tiles};
    const simd::Tile<T> tile{values, std::ssize(request.rows), width};
    root_.evaluate(request, tile);
    consume(tile, first);
  }
}

// One task handles all of a row's tiles, from left to right, which fixes the order of its sums.
template <class T, class Consumer>
void TiledGram::share_rows(Indices rows, Indices cols, const Strip<T>* strips, Consumer consume,
                           Index first_diagonal_row) {
  const Index width = strip_width<T>();
  const double work = cost() * rows.size() * round_up(cols.size(), simd::tile_ops<T>().lanes);
  team_.run_ranges(std::ssize(rows), task_rows(), work, [&](Index begin, Index end) {
    const auto scratch = std::get<Pools<T>>(pools_).tasks.borrow();
    pack(scratch->rows, &Comparison::left, rows.subspan(begin, end - begin));
    const Index first_col = std::max<Index>(begin - first_diagonal_row, 0) / width * width;
    for (Index col = first_col; col < std::ssize(cols); col += width) {
      sweep_strip(scratch->rows, slice(cols, col, width), strips + col / width * operands(),
                  *scratch,
                  [&](simd::Tile<T> tile, Index row) { consume(tile, begin + row, col); });
    }
  });
}

template <class T, class Consumer>
void TiledGram::share_rows_in_batches(Indices rows, Indices cols, Consumer consume) {
  const Index width = strip_width<T>();
  const Index batch_strips = strips_per_batch<T>();
  const auto strips = std::get<Pools<T>>(pools_).strips.borrow();
  for (Index start = 0; start < std::ssize(cols); start += batch_strips * width) {
    const Indices batch = slice(cols, start, batch_strips * width);
    pack_strips(batch, *strips);
    share_rows(rows, batch, strips->data(),
               [&](simd::Tile<T> tile, Index row, Index col) { consume(tile, row, start + col); });
  }
}

// Each strip is used as soon as it is packed, while it is in the cache.
template <class T, class Consumer>
void TiledGram::share_strips(Indices rows, Indices cols, Consumer consume) {
  const Index width = strip_width<T>();
  if (rows.empty()) return;
  Pools<T>& pools = std::get<Pools<T>>(pools_);
  const auto shared = pools.tasks.borrow();
  pack(shared->rows, &Comparison::left, rows);
  const double work = cost() * cols.size() * (rows.size() + kPackingCost);
  team_.run_ranges(std::ssize(cols), width, work, [&](Index begin, Index end) {
    const auto scratch = pools.tasks.borrow();
    const Indices mine = cols.subspan(begin, end - begin);
    scratch->strip.resize(operands());
    pack_strip(mine, scratch->rows, scratch->strip.data());
    sweep_strip(shared->rows, mine, scratch->strip.data(), *scratch,
                [&](simd::Tile<T> tile, Index row) { consume(tile, row, begin); });
  });
}

// Where a strip crosses the diagonal, its square block is computed whole and is not mirrored.
template <class T, class Consumer>
void TiledGram::share_upper_band(Indices points, Index start, Index band, Consumer consume) {
  const Index width = strip_width<T>();
  const Indices cols = slice(points, start, band);
  const auto strips = std::get<Pools<T>>(pools_).strips.borrow();
  pack_strips(cols, *strips);
  const auto trim = [&](simd::Tile<T> tile, Index row, Index col) {
    col += start;
    const Index mirrored_rows = std::clamp<Index>(col - row, 0, tile.rows);
    tile.rows = std::clamp<Index>(col + width - row, 0, tile.rows);
    consume(tile, row, col, mirrored_rows);
  };
  share_rows(points.first(start + cols.size()), cols, strips->data(), trim, start);
}

template <class T>
void TiledGram::fill(Indices rows, Indices cols, Lines<T> out) {
  require_block(rows, cols, sizeof(T) == 4 ? Precision::kSingle : Precision::kDouble);
  require_size(out.lines, std::ssize(out.are_columns ? cols : rows), "the output");
  const Index size = std::ssize(cols);
  const auto store = std::bind_front(store_tile<T>, out, size);
  if (std::ssize(rows) <= std::min(task_rows(), kTaskRows)) {
    return share_strips<T>(rows, cols, store);
  }
  // Only in float32 are the rows and the columns known to be the same points.
  if (sizeof(T) != 4 || cost() < kCostWorthMirroring || !std::ranges::equal(rows, cols)) {
    return share_rows_in_batches<T>(rows, cols, store);
  }
  fill_mirrored(rows, out.lines);
}

template <class T>
void TiledGram::fill_mirrored(Indices points, std::span<T* const> lines) {
  const Index size = std::ssize(points);
  const auto store_twice = [&](simd::Tile<T> tile, Index row, Index col, Index mirrored_rows) {
    store_tile<T>({lines}, size, tile, row, col);
    store_tile<T>({lines, true}, size, {tile.values, mirrored_rows, tile.width}, row, col);
  };
  // A Python function's strips are so wide that a batch of them would reach far below the diagonal.
  const Index band = (root_.traits.calls_python ? 1 : strips_per_batch<T>()) * strip_width<T>();
  for (Index start = 0; start < size; start += band) {
    share_upper_band<T>(points, start, band, store_twice);
  }
}

RowFiller TiledGram::keep_columns(Indices cols, Index bytes) {
  require_indices(cols, expression_.cols(), "cols");
  const Index width = strip_width<float>();
  const Index needed = ceil_div(std::ssize(cols), width) * strip_bytes<float>();
  if (fastest_precision() != Precision::kSingle || needed > bytes) return nullptr;
  const auto strips = std::make_shared<Pool<Strips<float>>::Loan>(kept_strips_);
  pack_strips(cols, **strips);
  return [this, width, strips, kept = std::vector(cols.begin(), cols.end())](Indices rows,
                                                                             auto lines) {
    require_indices(rows, expression_.rows(), "rows");
    require_size(lines, std::ssize(rows), "the output");
    const auto store = std::bind_front(store_tile<float>, Lines<float>{lines}, std::ssize(kept));
    const Index band = round_up(kBandWidth, width);
    team_.run_ranges(
        kept.size(), band, cost() * rows.size() * kept.size(), [&](Index begin, Index end) {
          share_rows(
              rows, slice(Indices(kept), begin, end - begin),
              (*strips)->data() + begin / width * operands(),
              [&](simd::Tile<float> tile, Index row, Index col) { store(tile, row, begin + col); });
        });
  };
}

template <class T>
void TiledGram::multiply(Indices rows, Indices cols, Values coef, Index outputs,
                         std::span<double> sums) {
  const Index step = strip_width<T>();
  const auto& ops = simd::tile_ops<T>();
  const Index padded_cols = round_up(std::ssize(cols), ops.lanes);
  const Buffer<T> by_strip(padded_cols * outputs);  // [strip][output][strip width]
  for (Index first = 0; first < padded_cols; first += step) {
    const Index width = std::min(step, padded_cols - first);
    for (Index col = first; col < first + width; ++col) {
      T* out = &by_strip[first * outputs + col - first];
      for (Index output = 0; output < outputs; ++output) {
        out[output * width] = col < std::ssize(cols) ? coef[col * outputs + output] : 0;
      }
    }
  }
  const auto accumulate = [&](double* totals, simd::Tile<T> tile, Index row, Index col) {
    ops.accumulate(tile, &by_strip[col * outputs], outputs, totals + row * outputs);
  };
  if (std::ssize(rows) > std::min(task_rows(), kTaskRows)) {
    return share_rows_in_batches<T>(rows, cols, std::bind_front(accumulate, sums.data()));
  }
  // The strips' sums are added in their order, which gives a row the same bits as among many.
  const Index size = std::ssize(rows) * outputs;
  Vector partial(ceil_div(std::ssize(cols), step) * size);
  share_strips<T>(rows, cols, [&](simd::Tile<T> tile, Index row, Index col) {
    accumulate(&partial[col / step * size], tile, row, col);
  });
  for (Index first = 0; first < std::ssize(partial); first += size) {
    for (Index k = 0; k < size; ++k) sums[k] += partial[first + k];
  }
}

void TiledGram::product(Indices rows, Indices cols, Values coef, Index outputs, Precision precision,
                        std::span<double> sums) {
  require_block(rows, cols, precision);
  require(outputs > 0, "the dual coefficients have the wrong shape");
  require_size(coef, std::ssize(cols) * outputs, "coef");
  require_size(sums, std::ssize(rows) * outputs, "the output");
  precision == Precision::kSingle ? multiply<float>(rows, cols, coef, outputs, sums)
                                  : multiply<double>(rows, cols, coef, outputs, sums);
}

void TiledGram::predict(Indices cols, Values coef, Index outputs, std::span<double> sums) {
  require_finite(coef, std::ssize(cols) * outputs, "the dual coefficients");
  product(index_range(0, expression_.rows()), cols, coef, outputs, Precision::kDouble, sums);
}

// A tile to the right of the diagonal counts for its rows and, transposed, for its columns. Each
// task keeps the latter sums apart, and they are added in task order.
void TiledGram::symmetric_product(Indices points, Values coef, std::span<double> sums) {
  require_points(points);
  require_size(coef, std::ssize(points), "coef");
  require_size(sums, std::ssize(points), "the output");
  if (!root_.traits.is_symmetric) return multiply<double>(points, points, coef, 1, sums);
  const auto& ops = simd::tile_ops<double>();
  const Index size = std::ssize(points), width = strip_width<double>(), step = task_rows();
  const Index band = width * std::clamp<Index>(kBatchBytes / strip_bytes<double>(), 1,
                                               ceil_div(kSymmetricBand, width));
  Vector padded_coef(coef.begin(), coef.end()), partial;
  padded_coef.resize(round_up(size, ops.lanes));
  for (Index start = 0; start < size; start += band) {
    const Index cols = std::min(band, size - start), stride = round_up(cols, ops.lanes);
    partial.assign(ceil_div(start + cols, step) * stride, 0);
    const auto accumulate = [&](simd::Tile<double> tile, Index row, Index col,
                                Index mirrored_rows) {
      ops.accumulate(tile, &padded_coef[col], 1, &sums[row]);
      const auto lines = line_starts<const double>(tile.values, mirrored_rows, tile.width);
      ops.add_lines(&coef[row], lines.data(), mirrored_rows, tile.width,
                    &partial[row / step * stride + col - start]);
    };
    share_upper_band<double>(points, start, band, accumulate);
    for (Index first = 0; first < std::ssize(partial); first += stride) {
      simd::add_scaled(1, Values(partial).subspan(first, cols), sums.subspan(start));
    }
  }
}

Vector TiledGram::diagonal(Indices rows) {
  require_points(rows);
  Vector values(rows.size());
  team_.run_ranges(
      std::ssize(rows), std::min(task_rows(), kStripWidth), kPackingCost * cost() * rows.size(),
      [&](Index begin, Index end) {
        const auto scratch = std::get<Pools<double>>(pools_).tasks.borrow();
        const Indices points = rows.subspan(begin, end - begin);
        pack(scratch->rows, &Comparison::right, points);
        scratch->spare_tiles.resize(root_.traits.height + 1);
        const simd::Tile<double> tile{scratch->tile.reserve(kStripWidth), 1,
                                      round_up(end - begin, simd::tile_ops<double>().lanes)};
        root_.evaluate({points, points, scratch->rows.operands, 0, {}, true, scratch->spare_tiles},
                       tile);
        std::copy_n(tile.values, end - begin, &values[begin]);
      });
  return values;
}

template void TiledGram::fill(Indices, Indices, Lines<float>);
template void TiledGram::fill(Indices, Indices, Lines<double>);

void TiledGram::fill_symmetric(std::span<double> matrix) {
  const Index side = size(), width = strip_width<double>();
  require_size(matrix, side * side, "the output");
  const std::vector<Index> all = index_range(0, side);
  const std::vector<double*> lines = line_starts(matrix.data(), side, side);
  fill_mirrored<double>(all, lines);
  if (!is_symmetric()) {
    for (Index i = 0; i < side; ++i) {
      for (Index j = i / width * width; j < i; ++j) lines[i][j] = lines[j][i];
    }
  }
  if (root_.traits.calls_python) return;
  const Vector exact = diagonal(all);
  for (Index i = 0; i < side; ++i) lines[i][i] = exact[i];
}

}  // namespace pylinclf
