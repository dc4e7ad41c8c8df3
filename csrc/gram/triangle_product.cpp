// K[points, points] @ coef from the upper triangle of K. A tile to the right of the diagonal counts
// for its rows and, transposed, for its columns. Values from outside need not be symmetric, so all
// of those are read.
#include "tile_loops.hpp"

namespace pylinclf {

// A table with a row for each point and a column for each output, laid out for the SIMD loops.
// Many outputs lie side by side, padded to whole vectors. A few are each an array of their own.
template <class T>
class OutputTable {
 public:
  // A table's rows from `point` on.
  struct Place {
    OutputTable& table;
    Index point;

    T* at(Index output) const { return &table.values_[table.place(point, output)]; }
  };

  OutputTable(Index points, Index outputs)
      : points_(points),
        outputs_(outputs),
        width_(2 * outputs <= simd::tile_ops<T>().lanes
                   ? 1
                   : round_up(outputs, simd::tile_ops<T>().lanes)),
        values_(points * std::max(width_, outputs)) {}

  void assign(Values table) {
    for (Index point = 0; point < std::ssize(table) / outputs_; ++point) {
      for (Index o = 0; o < outputs_; ++o) values_[place(point, o)] = table[point * outputs_ + o];
    }
  }

  // Adds its first rows to `sums`, and starts again from zero.
  void flush(std::span<double> sums) {
    for (Index point = 0, count = std::ssize(sums) / outputs_; point < count; ++point) {
      for (Index o = 0; o < outputs_; ++o) sums[point * outputs_ + o] += values_[place(point, o)];
    }
    std::ranges::fill(values_, 0);
  }

  // With this table as the factors, adds a tile's products to the sums of its rows and, for its
  // first `mirrored` rows, to those of its columns.
  void apply(simd::Tile<T> tile, Index mirrored, Index row, Index col, Place row_sums,
             Place col_sums) const {
    const auto& ops = simd::tile_ops<T>();
    for (Index o = 0; o < outputs_; o += width_) {
      const T *of_rows = &values_[place(row, o)], *of_cols = &values_[place(col, o)];
      if (width_ == 1) {
        ops.add_both_ways(tile, mirrored, of_rows, of_cols, row_sums.at(o), col_sums.at(o), o,
                          outputs_);
        continue;
      }
      ops.matrix_product({tile.values, tile.width, 1}, of_cols, tile.width,
                         {row_sums.at(o), tile.rows, width_, width_}, true);
      ops.matrix_product({tile.values, 1, tile.width}, of_rows, mirrored,
                         {col_sums.at(o), tile.width, width_, width_}, true);
    }
  }

 private:
  Index place(Index point, Index output) const {
    return width_ == 1 ? output * points_ + point : point * width_ + output;
  }

  Index points_, outputs_, width_;
  std::vector<T> values_;
};

template <class T>
void TiledGram::multiply_triangle(Indices points, Index first, Values coef, Index outputs,
                                  std::span<double> sums, KeptTiles& kept) {
  const Index size = std::ssize(points), lanes = simd::tile_ops<T>().lanes;
  const Index width = strip_width<T>(), height = tile_height<T>(), step = task_rows();
  const Index band =
      width * std::clamp<Index>(kPackedBytes / strip_bytes<T>(), 1, ceil_div(kBandWidth, width));
  const bool mirrors = is_symmetric();
  OutputTable<T> factors(size + lanes, outputs);
  factors.assign(coef);
  // The rows of a band are cut into groups. Each has its own sums for the band's columns, and these
  // are added in the groups' order, which gives the same bits on any threads.
  std::vector col_sums(std::min(kMostTasks, ceil_div(size, step)),
                       OutputTable<T>(round_up(std::min(band, size - first), lanes), outputs));
  Pools<T>& pools = std::get<Pools<T>>(pools_);
  const auto strips = pools.strips.borrow();

  for (Index start = first, number = 0; start < size; start += band, ++number) {
    const Index stop = std::min(start + band, size), stride = round_up(stop - start, lanes);
    const Index reach = mirrors ? stop : size;  // of the band's rows
    const Index group_rows = round_up(ceil_div(reach, kMostTasks), step);
    const Index bytes = reach * stride * sizeof(T);
    const bool is_kept = number < std::ssize(kept.bands);
    const bool keeps = number == std::ssize(kept.bands) && kept.used + bytes <= kept.capacity;
    Buffer<std::byte> new_band(keeps ? bytes : 0);
    T* const memory = reinterpret_cast<T*>(is_kept ? kept.bands[number].data() : new_band.data());
    if (!is_kept) pack_strips(points.subspan(start, stop - start), *strips);

    team_.run_ranges(reach, group_rows, cost() * reach * stride, [&](Index top, Index bottom) {
      const auto scratch = pools.tasks.borrow();
      OutputTable<T> row_sums(step, outputs);
      T* cursor = memory ? memory + top * stride : nullptr;
      for (Index begin = top; begin < bottom; begin += step) {
        const Indices rows = points.subspan(begin, std::min(step, bottom - begin));
        if (!is_kept) pack(scratch->rows, &Comparison::left, rows);
        for (Index strip = mirrors * std::max<Index>(begin - start, 0) / width;
             strip * width < stride; ++strip) {
          const Index col = start + strip * width, cols = std::min(width, stop - col);
          // The square block on the diagonal counts whole, and is not mirrored.
          const auto consume = [&](simd::Tile<T> tile, Index row) {
            const auto rows_above = [&](Index limit) {
              return std::clamp<Index>(limit - begin - row, 0, tile.rows);
            };
            factors.apply({tile.values, rows_above(mirrors ? col + cols : size), tile.width},
                          mirrors * rows_above(col), begin + row, col, {row_sums, row},
                          {col_sums[top / group_rows], col - start});
            if (keeps) std::copy_n(tile.values, tile.rows * tile.width, cursor);
            if (cursor) cursor += tile.rows * tile.width;
          };
          if (is_kept) {
            for (Index row = 0; row < std::ssize(rows); row += height) {
              consume({cursor, std::min(height, std::ssize(rows) - row), round_up(cols, lanes)},
                      row);
            }
          } else {
            sweep_strip(scratch->rows, points.subspan(col, cols),
                        strips->data() + strip * operands(), *scratch, consume);
          }
        }
        row_sums.flush(sums.subspan(begin * outputs, rows.size() * outputs));
      }
    });
    for (Index group = 0; mirrors && group < ceil_div(stop, group_rows); ++group) {
      col_sums[group].flush(sums.subspan(start * outputs, (stop - start) * outputs));
    }
    if (keeps) {
      kept.bands.push_back(std::move(new_band));
      kept.used += bytes;
    }
  }
}

void TiledGram::triangle_product(Indices points, Index first, Values coef, Index outputs,
                                 Precision precision, std::span<double> sums, KeptTiles* kept) {
  expression_.require_square();
  require_product(points, points, coef, outputs, precision, sums);
  require(first >= 0 && first <= std::ssize(points), "the block to leave out is too large");
  KeptTiles none;
  precision == Precision::kSingle
      ? multiply_triangle<float>(points, first, coef, outputs, sums, kept ? *kept : none)
      : multiply_triangle<double>(points, first, coef, outputs, sums, kept ? *kept : none);
}

}  // namespace pylinclf
