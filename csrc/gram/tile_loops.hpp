// How a TiledGram packs its points and shares its tiles among threads. Only its own files include
// this.
#pragma once

#include "../simd/dispatch.hpp"
#include "tiled_gram.hpp"

namespace pylinclf {

// A strip of few features and its tile share the first-level cache.
inline constexpr Index kStripWidth = 128;
inline constexpr Index kTileBytes = 12 * 1024;
// A thread that stays with a band of this many columns finds their strips in its own cache.
inline constexpr Index kBandWidth = 1024;
// The float32 copy of X is stored in shelves: chunks of 2^this rows, each packed by one task.
inline constexpr int kShelfBits = 11;
// Strips are packed a batch at a time. The rows must be packed again for each batch, so a batch is
// as large as the shared cache allows. Even if strips are huge, it has one for each of up to
// kPackers threads. Very wide rows are packed a few at a time, in this much for a task or a strip.
inline constexpr Index kPackedBytes = 4 * kMegabyte;
inline constexpr int kPackers = 4;
// So few rows do not repay transposing the columns into panels.
inline constexpr Index kMostRowsInPlace = 2;

template <class T>
void TiledGram::pack(Packed<T>& packed, const Matrix Comparison::* side, Indices points) const {
  packed.points = points;
  packed.operands.resize(operands());
  for (Index id = 0; id < operands(); ++id) {
    if constexpr (std::is_same_v<T, float>) {
      if (!single_rows_.empty() && !expression_.comparison(id).grid<T>()) {
        packed.operands[id].borrow(single_rows_[id], kShelfBits, points);
        continue;
      }
    }
    packed.operands[id].pack(expression_.comparison(id), expression_.comparison(id).*side, points);
  }
}

template <class T>
void TiledGram::pack_strips(Indices cols, Strips<T>& strips) {
  const Index width = strip_width<T>();
  const Index count = ceil_div(std::ssize(cols), width);
  if (std::ssize(strips) < count * operands()) strips.resize(count * operands());
  team_.run(count, kPackingCost * cost() * cols.size(), [&](Index strip) {
    const auto scratch = std::get<Pools<T>>(pools_).tasks.borrow();
    pack(scratch->rows, &Comparison::right, slice(cols, strip * width, width));
    for (Index id = 0; id < operands(); ++id) {
      strips[strip * operands() + id].pack(expression_.comparison(id), scratch->rows.operands[id]);
    }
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

template <class T>
Index TiledGram::tile_height() const {
  return std::max<Index>(root_.traits.tile_rows, kTileBytes / (kStripWidth * sizeof(T)));
}

inline Index TiledGram::task_rows() const {
  constexpr Index kStep = simd::kTileRowStep;
  const Index fitting = kPackedBytes / (sizeof(double) * (dense_features_ + 1));
  return std::clamp(fitting / kStep * kStep, kStep,
                    std::max({root_.traits.tile_rows, root_.traits.task_rows, kTaskRows}));
}

template <class T>
Index TiledGram::strips_per_batch() const {
  return std::max<Index>(kPackedBytes / strip_bytes<T>(), std::min(team_.size(), kPackers));
}

template <class T>
Index TiledGram::strip_bytes() const {
  const Index width = strip_width<T>();
  Index bytes = width * sizeof(T);
  for (const Comparison& comparison : expression_.comparisons()) {
    if (const Grid* grid = comparison.grid<T>()) {
      bytes += width * grid->panel_bytes();
      continue;
    }
    bytes += width * sizeof(T) * comparison.depth;
    if (!comparison.has_rare_features()) continue;
    bytes += comparison.right.cols * sizeof(Column);
    bytes += width * comparison.nonzeros_per_row * (sizeof(T) + sizeof(Column));
  }
  return bytes;
}

// Calls consume(tile, first row) down one strip.
template <class T, class Consumer>
void TiledGram::sweep_strip(const Packed<T>& rows, Indices cols, const Strip<T>* strip,
                            TaskScratch<T>& scratch, Consumer consume) const {
  const Index tile_rows = tile_height<T>();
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
  const Index share = round_up(ceil_div(rows.size(), kEnoughTasks), simd::kTileRowStep);
  const Index step = std::min(task_rows(), std::max({share, root_.traits.tile_rows, kTaskRows}));
  team_.run_ranges(std::ssize(rows), step, work, [&](Index begin, Index end) {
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
template <class T, class Starter>
void TiledGram::share_strips(Indices rows, Indices cols, Starter start) {
  const Index width = strip_width<T>();
  if (rows.empty()) return;
  Pools<T>& pools = std::get<Pools<T>>(pools_);
  const auto shared = pools.tasks.borrow();
  pack(shared->rows, &Comparison::left, rows);
  const bool is_in_place = sizeof(T) == 8 && std::ssize(rows) <= kMostRowsInPlace && !has_grid_;
  for (Index id = 0; is_in_place && id < operands(); ++id)
    shared->rows.operands[id].spread(expression_.comparison(id));
  const double work = cost() * cols.size() *
                      (is_in_place ? kStreamingCost * rows.size() : rows.size() + kPackingCost);
  team_.run_ranges(std::ssize(cols), width, work, [&](Index begin, Index end) {
    const auto scratch = pools.tasks.borrow();
    const Indices mine = cols.subspan(begin, end - begin);
    scratch->strip.resize(operands());
    scratch->rows.operands.resize(operands());
    if (!is_in_place) pack(scratch->rows, &Comparison::right, mine);
    for (Index id = 0; id < operands(); ++id) {
      const Comparison& comparison = expression_.comparison(id);
      PackedRows<T>& points = scratch->rows.operands[id];
      if (is_in_place) {
        points.leave_in_place(comparison, comparison.right, mine);
        scratch->strip[id].compare_in_place(comparison, shared->rows.operands[id], points);
      } else {
        scratch->strip[id].pack(comparison, points);
      }
    }
    sweep_strip(shared->rows, mine, scratch->strip.data(), *scratch,
                start(begin, round_up(end - begin, simd::tile_ops<T>().lanes), scratch->spare));
  });
}

}  // namespace pylinclf
