#include "blocked_pass.hpp"

#include <bit>

#include "row_range.hpp"

namespace pylinclf {
namespace {

// A block's rows should stay in the second-level cache between the two products. But it needs
// enough of them to pay for reading the model.
constexpr Index kBlockBytes = 384 * 1024, kLargestBlockBytes = 4 * kMegabyte;
constexpr Index kPassRowStep = 48, kFewestPassRows = 96, kMostPassRows = 192;
// With one output, a column-major X is read in place, in runs long enough to stream from memory.
constexpr Index kColumnRunBytes = 4096;
// A part is a range of rows with its own copy of the sums. When those are too large for many
// parts, a part works on several blocks at once, in lanes.
constexpr Index kBlocksPerPart = 4, kEntriesPerSum = 4;
// Features in one task of the second product.
constexpr Index kBandFeatures = 48;
// Half the time of reading an entry from memory, since two products share that.
constexpr double kEntryCost = 6;

Index choose_block_rows(Index row_bytes) {
  const Index rows = std::clamp(kBlockBytes / row_bytes / kPassRowStep * kPassRowStep,
                                kFewestPassRows, kMostPassRows);
  return std::min(rows, std::max(kLargestBlockBytes / row_bytes, simd::kTileRowStep));
}

// Copies in tiles, since the two layouts may be transposes of each other.
template <class Copy>
void for_each_cell(Index features, Index outputs, Copy copy) {
  for (Index first = 0; first <= features; first += kLineValues<float>) {
    for (Index o = 0; o < outputs; ++o) {
      for (Index f = first; f < std::min(first + kLineValues<float>, features + 1); ++f) copy(f, o);
    }
  }
}

}  // namespace

template <class T>
Index WideModel<T>::width_for(Index outputs) {
  return outputs == 1 ? 1 : round_up(outputs, simd::tile_ops<T>().lanes);
}

template <class T>
WideModel<T>::WideModel(Index feature_count, Index output_count)
    : features(feature_count), outputs(output_count), width(width_for(outputs)), values_(size()) {
  std::fill_n(data(), size(), 0);
}

template <class T>
WideModel<T>::WideModel(ModelShape shape, Values model) : WideModel(shape.features, shape.outputs) {
  for_each_cell(features, outputs, [&](Index f, Index o) { row(f)[o] = model[shape.index(f, o)]; });
}

template <class T>
void WideModel<T>::copy_to(ModelShape shape, std::span<double> model) const {
  for_each_cell(features, outputs, [&](Index f, Index o) { model[shape.index(f, o)] = row(f)[o]; });
}

template <class T>
WideModel<T>::WideModel(Index feature_count, Values table)
    : WideModel(feature_count, std::ssize(table) / (feature_count + 1)) {
  for_each_cell(features, outputs,
                [&](Index f, Index o) { row(f)[o] = table[o * (features + 1) + f]; });
}

template <class T>
void WideModel<T>::copy_to_table(std::span<double> table) const {
  for_each_cell(features, outputs,
                [&](Index f, Index o) { table[o * (features + 1) + f] = row(f)[o]; });
}

template <class T>
BlockedPass<T>::BlockedPass(const Design& design, Index outputs, Team& team)
    : design_(design),
      matrix_(design.matrix()),
      team_(team),
      outputs_(outputs),
      width_(WideModel<T>::width_for(outputs)),
      is_widened_(std::is_same_v<T, double> && !design.is_sparse() &&
                  RowRange::is_in_place(design, design.shape(outputs, true))),
      is_in_place_(is_widened_ ||
                   (matrix_.value_bytes == sizeof(T) && !design.centre() &&
                    (matrix_.col_stride == 1 || (outputs == 1 && design.is_by_columns())))),
      block_rows_(is_in_place_ && design.is_by_columns()
                      ? kColumnRunBytes / sizeof(T)
                      : choose_block_rows((design.entries() / (matrix_.rows + 1) + 1) * sizeof(T))),
      stage_stride_(is_in_place_ || design.is_sparse() ? 0 : padded_length<T>(matrix_.cols)),
      ones_(block_rows_, 1) {}

template <class T>
double BlockedPass<T>::product_cost() const {
  const double per_output = (outputs_ > 1 ? round_up(outputs_, 8) : 1) * sizeof(T) / 8.0;
  const double per_entry =
      design_.is_sparse() ? 2 * kEntryCost + 2 * per_output : kEntryCost + per_output;
  return design_.entries() * per_entry + kStreamingCost * matrix_.rows * per_output;
}

template <class T>
simd::Strided<T> BlockedPass<T>::load(Index first, Index count, T* stage) const {
  if (design_.is_sparse() || is_widened_) return {};
  if (is_in_place_) {
    return {static_cast<const T*>(matrix_.values) + first * matrix_.row_stride, matrix_.row_stride,
            matrix_.col_stride};
  }
  design_.copy_rows(first, count, stage, stage_stride_);
  return {stage, stage_stride_, 1};
}

template <class T>
void BlockedPass<T>::run(Arrays arrays, const Visitor& visit) {
  const Index layers = (arrays.sums != nullptr) + (arrays.second_sums != nullptr);
  const Index sum_bytes = (matrix_.cols + 1) * width_ * sizeof(T);
  const Index blocks = ceil_div(matrix_.rows, block_rows_);
  const Index affordable =
      std::min(blocks / kBlocksPerPart, design_.entries() / (kEntriesPerSum * (matrix_.cols + 1)));
  const Index most = layers == 0 ? blocks : std::min(affordable, kPartialSumBytes / 2 / sum_bytes);
  const Index parts = std::bit_floor<uint64_t>(std::clamp<Index>(most, 1, kMostTasks));
  const Index lanes =
      layers == 0 || design_.is_sparse() ? 1 : std::min(ceil_div(kEnoughTasks, parts), blocks);
  while (std::ssize(partial_sums_) < (parts - 1) * layers) {
    partial_sums_.emplace_back(matrix_.cols, outputs_);
  }

  const Index total_count = std::ssize(arrays.totals);
  Vector totals(parts * lanes * total_count);
  const auto sums_of = [&](Index part, Index layer) {
    if (part == 0 || layer >= layers) return layer == 0 ? arrays.sums : arrays.second_sums;
    return static_cast<const WideModel<T>*>(&partial_sums_[(part - 1) * layers + layer]);
  };
  team_.run(parts, (1 + layers) * product_cost(), [&](Index part) {
    const auto edge = [&](Index k) {
      return std::min(blocks * k / parts * block_rows_, matrix_.rows);
    };
    run_part(edge(part), edge(part + 1), lanes,
             {arrays.model, sums_of(part, 0), sums_of(part, 1),
              std::span(totals).subspan(part * lanes * total_count, lanes * total_count)},
             visit);
  });

  std::ranges::fill(arrays.totals, 0);
  for (Index k = 0; k < std::ssize(totals); ++k) arrays.totals[k % total_count] += totals[k];
  for (Index layer = 0; layer < layers; ++layer) {
    const Index size = arrays.sums->size();
    team_.run_ranges(size, 1 << 14, kStreamingCost * size * parts, [&](Index begin, Index end) {
      T* __restrict total = sums_of(0, layer)->data();
      for (Index part = 1; part < parts; ++part) {
        const T* __restrict terms = sums_of(part, layer)->data();
        for (Index k = begin; k < end; ++k) total[k] += terms[k];
      }
    });
  }
}

template <class T>
void BlockedPass<T>::run_part(Index begin, Index end, Index lanes, const Arrays& arrays,
                              const Visitor& visit) {
  const auto& ops = simd::tile_ops<T>();
  const Index features = matrix_.cols, tile_size = block_rows_ * width_;
  const Index stage_size = stage_stride_ * block_rows_;
  const auto scratch = scratch_.borrow();
  T* const stages = scratch->rows.reserve(lanes * stage_size);
  T* const tiles = scratch->scores.reserve(2 * lanes * tile_size);
  const Index total_count = std::ssize(arrays.totals) / std::max<Index>(lanes, 1);
  std::vector<Block> blocks(lanes);

  for (Index first = begin; first < end; first += lanes * block_rows_) {
    team_.control().poll();
    const Index count = std::min(lanes, ceil_div(end - first, block_rows_));
    const double work = product_cost() * count * block_rows_ / matrix_.rows;
    team_.run(count, work, [&](Index lane) {
      const Index row = first + lane * block_rows_, height = std::min(block_rows_, end - row);
      const Block& block = blocks[lane] = {
          row,
          load(row, height, stages + lane * stage_size),
          design_.is_sparse() ? design_.load(row, row + height, scratch->sparse_rows) : RowBlock{},
          {tiles + lane * tile_size, height, width_},
          arrays.second_sums ? tiles + (lanes + lane) * tile_size : nullptr,
          arrays.totals.subspan(lane * total_count, total_count)};
      const simd::Block<T> scores{block.scores.values, height, width_, width_};
      if (arrays.model) {
        ops.matrix_product({ones_.data(), 1, 0}, arrays.model->row(features), 1, scores, false);
        if (design_.is_sparse()) {
          ops.sparse_product(block.sparse_rows.data(), arrays.model->data(), block.scores);
        } else if (!is_widened_) {
          ops.matrix_product(block.rows, arrays.model->data(), features, scores, true);
        } else if constexpr (std::is_same_v<T, double>) {
          simd::ops().rows.add_product(matrix_, design_.centre(), row, height, arrays.model->data(),
                                       scores.values);
        }
      } else {
        std::fill_n(scores.values, height * width_, 0);
      }
      visit(block);
    });
    if (!arrays.sums) continue;

    const Index band =
        lanes == 1 ? features
                   : std::max(kBandFeatures, round_up(features / kMostTasks, kBandFeatures));
    team_.run_ranges(features, band, work, [&](Index top, Index bottom) {
      for (const Block& block : std::span(blocks).first(count)) {
        const bool adds = block.first > begin;
        add_sums(block, block.scores.values, *arrays.sums, top, bottom, adds);
        if (block.second) add_sums(block, block.second, *arrays.second_sums, top, bottom, adds);
      }
    });
  }
}

// For the features from `top` to `bottom`, which for sparse rows are all of them.
template <class T>
void BlockedPass<T>::add_sums(const Block& block, T* terms, const WideModel<T>& sums, Index top,
                              Index bottom, bool adds) const {
  const auto& ops = simd::tile_ops<T>();
  const Index height = block.scores.rows;
  if (design_.is_sparse()) {
    if (!adds) std::fill_n(sums.data(), sums.size(), 0);
    ops.add_sparse_sums(block.sparse_rows.data(), {terms, height, width_}, sums.data());
  } else if (!is_widened_) {
    const auto [values, down, across] = block.rows;
    ops.matrix_product({values + top * across, across, down}, terms, height,
                       {sums.row(top), bottom - top, width_, width_}, adds);
  } else if constexpr (std::is_same_v<T, double>) {
    Matrix band = matrix_;
    band.cols = bottom - top;
    band.values = static_cast<const char*>(band.values) + top * band.col_stride * band.value_bytes;
    if (!adds) std::fill_n(sums.row(top), band.cols, 0);
    simd::ops().rows.add_transposed_product(band,
                                            design_.centre() ? design_.centre() + top : nullptr,
                                            block.first, height, terms, sums.row(top));
  }
  if (top > 0) return;
  ops.matrix_product({ones_.data(), 0, 1}, terms, height,
                     {sums.row(sums.features), 1, width_, width_}, adds);
}

template class WideModel<float>;
template class WideModel<double>;
template class BlockedPass<float>;
template class BlockedPass<double>;

}  // namespace pylinclf
