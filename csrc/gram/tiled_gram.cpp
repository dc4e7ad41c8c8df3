#include "tiled_gram.hpp"

#include "../simd/finite.hpp"
#include "tile_loops.hpp"

namespace pylinclf {
namespace {

// A float32 fit is of little use if a kernel value may keep only two digits.
constexpr double kMostRounding = 4e-3;
// Copying K[i, j] to K[j, i] takes nearly as long as this many multiply-adds.
constexpr double kCostWorthMirroring = 60;

bool is_tolerable(RoundingBound bound) { return bound.rounding <= kMostRounding; }

// A consumer of tiles that writes them to a block of `cols` columns.
template <class T>
void store_tile(Lines<T> out, Index cols, simd::Tile<T> tile, Index first_row, Index first_col) {
  const Index width = std::min(tile.width, cols - first_col);
  if (out.are_columns) {
    return simd::tile_ops<T>().store_columns(tile, width, &out.lines[first_col], first_row);
  }
  for (Index i = 0; i < tile.rows; ++i) {
    T* const line = out.lines[first_row + i] + first_col;
    std::copy_n(tile.values + i * tile.width, width, line);
    // The next strip goes on in this line. A tile has more lines than the hardware can follow.
    for (Index j = width; j < std::min(2 * width, cols - first_col); j += kLineValues<T>)
      __builtin_prefetch(line + j, 1, 2);
  }
}

}  // namespace

TiledGram::TiledGram(const Expression& expression, Team& team)
    : expression_(expression), root_(expression.root()), team_(team) {
  for (const Comparison& comparison : expression.comparisons()) {
    const Grid* grid = comparison.grid<double>();
    has_grid_ |= grid != nullptr;
    if (grid || !comparison.skips_zeros)
      dense_features_ += grid ? grid->panel_bytes() / sizeof(float) : comparison.depth;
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

bool TiledGram::has_rounding_bound() const {
  return is_tolerable(root_.rounding_bound({}, std::vector(operands(), RowSummary{})));
}

template <class Shelve>
std::vector<RoundingBound> TiledGram::bound_side(bool is_left, Index step, Shelve shelve) {
  const Index count = is_left ? expression_.rows() : expression_.cols();
  std::vector<RoundingBound> bounds(count);
  team_.run_ranges(count, step, kPackingCost * cost() * count, [&](Index begin, Index end) {
    std::vector<PackedRows<float>> packed(operands());
    for (Index id = 0; id < operands(); ++id) {
      const Comparison& comparison = expression_.comparison(id);
      packed[id].pack(comparison, is_left ? comparison.left : comparison.right,
                      index_range(begin, end));
    }
    std::vector<RowSummary> summaries(operands());
    for (Index row = begin; row < end; ++row) {
      for (Index id = 0; id < operands(); ++id) {
        const Comparison& comparison = expression_.comparison(id);
        const Grid* grid = comparison.grid<float>();
        summaries[id] = grid ? summarise_row(*grid, grid->point(is_left, row))
                             : summarise_row(comparison, packed[id], row - begin);
      }
      bounds[row] = root_.rounding_bound({row, is_left}, summaries);
    }
    shelve(begin / step, packed);
  });
  return bounds;
}

void TiledGram::try_single_precision() {
  constexpr Index kShelfRows = 1 << kShelfBits;
  expression_.require_square();
  if (size() == 0 || !has_rounding_bound()) return;
  single_rows_.resize(operands());
  for (auto& shelves : single_rows_) shelves.resize(ceil_div(size(), kShelfRows));
  rounding_bounds_ = bound_side(true, kShelfRows, [&](Index shelf, auto& packed) {
    for (Index id = 0; id < operands(); ++id) single_rows_[id][shelf] = std::move(packed[id]);
  });
  if (std::ranges::all_of(rounding_bounds_, is_tolerable)) return;
  rounding_bounds_.clear();
  single_rows_.clear();
}

std::vector<RoundingBound> TiledGram::try_single_predictions() {
  if (!has_rounding_bound()) return {};
  const auto discard = [](Index, auto&) {};
  std::vector<RoundingBound> of_cols = bound_side(false, task_rows(), discard);
  if (of_cols.empty() || !std::ranges::all_of(of_cols, is_tolerable)) return {};
  rounding_bounds_ = bound_side(true, task_rows(), discard);
  return of_cols;
}

// Counts the roundings of one term: its coefficient is converted and multiplied, it is summed along
// its strip in one vector lane, and the lanes, 16 at most, are joined in four steps. The strips are
// added up in float64.
double TiledGram::product_rounding() const {
  return relative_error(2 + strip_width<float>() / simd::tile_ops<float>().lanes + 4);
}

template <class T>
void TiledGram::fill(Indices rows, Indices cols, Lines<T> out) {
  require_block(rows, cols, sizeof(T) == 4 ? Precision::kSingle : Precision::kDouble);
  require_size(out.lines, std::ssize(out.are_columns ? cols : rows), "the output");
  const Index size = std::ssize(cols);
  const auto store = std::bind_front(store_tile<T>, out, size);
  if (std::ssize(rows) <= std::min(task_rows(), kTaskRows)) {
    return share_strips<T>(rows, cols, [&](Index col, Index, Buffer<T>&) {
      return [&, col](simd::Tile<T> tile, Index row) { store(tile, row, col); };
    });
  }
  // Only with shelves are the rows and the columns known to be the same points.
  if (sizeof(T) != 4 || single_rows_.empty() || cost() < kCostWorthMirroring ||
      !std::ranges::equal(rows, cols)) {
    return share_rows_in_batches<T>(rows, cols, store);
  }
  fill_mirrored(rows, out.lines);
}

// Where a strip crosses the diagonal, its square block is computed whole and is not mirrored.
template <class T>
void TiledGram::fill_mirrored(Indices points, std::span<T* const> lines) {
  const Index size = std::ssize(points), width = strip_width<T>();
  // A Python function's strips are so wide that a batch of them would reach far below the diagonal.
  const Index band = (root_.traits.calls_python ? 1 : strips_per_batch<T>()) * width;
  const auto strips = std::get<Pools<T>>(pools_).strips.borrow();
  for (Index start = 0; start < size; start += band) {
    const Indices cols = slice(points, start, band);
    pack_strips(cols, *strips);
    const auto store_twice = [&](simd::Tile<T> tile, Index row, Index col) {
      col += start;
      const auto above = [&](Index limit) {
        return simd::Tile<T>{tile.values, std::clamp<Index>(limit - row, 0, tile.rows), tile.width};
      };
      store_tile<T>({lines}, size, above(col + width), row, col);
      store_tile<T>({lines, true}, size, above(col), row, col);
    };
    share_rows(points.first(start + cols.size()), cols, strips->data(), store_twice, start);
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
  // One strip's coefficients, as [output][width].
  const auto lay_out = [&](Index first, Index width, T* out) {
    const Index count = std::min(width, std::ssize(cols) - first);
    const double* const own = &coef[first * outputs];
    for (Index o = 0; o < outputs; ++o)
      std::fill(out + o * width + count, out + (o + 1) * width, 0);
    if (outputs == 1) return void(std::copy_n(own, count, out));
    if constexpr (std::is_same_v<T, double>) {
      ops.store_columns({const_cast<double*>(own), count, outputs}, outputs,
                        line_starts(out, outputs, width).data(), 0);
    } else {
      for (Index j = 0; j < count; ++j) {
        for (Index o = 0; o < outputs; ++o) out[o * width + j] = own[j * outputs + o];
      }
    }
  };
  if (std::ssize(rows) > std::min(task_rows(), kTaskRows)) {
    const Index padded_cols = round_up(std::ssize(cols), ops.lanes);
    const Buffer<T> by_strip(padded_cols * outputs);
    for (Index first = 0; first < padded_cols; first += step) {
      lay_out(first, std::min(step, padded_cols - first), &by_strip[first * outputs]);
    }
    return share_rows_in_batches<T>(rows, cols, [&](simd::Tile<T> tile, Index row, Index col) {
      ops.accumulate(tile, &by_strip[col * outputs], outputs, &sums[row * outputs]);
    });
  }
  // The strips' sums are added in their order, which gives a row the same bits as among many.
  const Index size = std::ssize(rows) * outputs;
  Vector partial(ceil_div(std::ssize(cols), step) * size);
  share_strips<T>(rows, cols, [&](Index col, Index width, Buffer<T>& scratch) {
    lay_out(col, width, scratch.reserve(width * outputs));
    return [&, col](simd::Tile<T> tile, Index row) {
      ops.accumulate(tile, scratch.data(), outputs, &partial[col / step * size + row * outputs]);
    };
  });
  for (Index first = 0; first < std::ssize(partial); first += size) {
    for (Index k = 0; k < size; ++k) sums[k] += partial[first + k];
  }
}

void TiledGram::require_product(Indices rows, Indices cols, Values coef, Index outputs,
                                Precision precision, Values sums) const {
  require_block(rows, cols, precision);
  require(outputs > 0, "the dual coefficients have the wrong shape");
  require_size(coef, std::ssize(cols) * outputs, "coef");
  require_size(sums, std::ssize(rows) * outputs, "the output");
}

void TiledGram::product(Indices rows, Indices cols, Values coef, Index outputs, Accuracy accuracy,
                        std::span<double> sums) {
  require_product(rows, cols, coef, outputs, accuracy.precision, sums);
  accuracy.precision == Precision::kSingle ? multiply<float>(rows, cols, coef, outputs, sums)
                                           : multiply<double>(rows, cols, coef, outputs, sums);
}

void TiledGram::symmetric_product(Indices points, Values coef, Index outputs, Accuracy accuracy,
                                  std::span<double> sums) {
  require_points(points);
  is_symmetric() ? triangle_product(points, 0, coef, outputs, accuracy.precision, sums)
                 : product(points, points, coef, outputs, accuracy, sums);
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
