// A pass over X as two matrix products, in float32 or float64:
//
//   scores = [X, 1] model,    sums = [X, 1]' f(scores).
//
// A block of rows goes through both while it is in cache, so no array of all the scores exists.
#pragma once

#include <functional>

#include "../simd/ops.hpp"
#include "design.hpp"

namespace pylinclf {

// [features + 1][width]: a column for each output, then zeros. The last row is the intercepts.
template <class T>
class WideModel {
 public:
  WideModel(Index feature_count, Index output_count);
  WideModel(ModelShape shape, Values model);
  WideModel(Index feature_count, Values table);

  // Whole vectors, or one column alone.
  static Index width_for(Index outputs);

  Index size() const { return (features + 1) * width; }
  T* data() const { return values_.data(); }
  T* row(Index feature) const { return data() + feature * width; }
  simd::Tile<T> tile() const { return {data(), features + 1, width}; }
  simd::Tile<T> weights() const { return {data(), features, width}; }

  // The same model in another precision, whose width may differ.
  template <class Other>
  void assign(const WideModel<Other>& other) const {
    if (width == other.width) return void(std::copy_n(other.data(), size(), data()));
    for (Index f = 0; f <= features; ++f) std::copy_n(other.row(f), outputs, row(f));
  }
  void copy_to(ModelShape shape, std::span<double> model) const;
  void copy_to_table(std::span<double> table) const;

  Index features, outputs, width;

 private:
  Buffer<T> values_;
};

// The most outputs for which the loops over rows in passes.hpp are as fast as a BlockedPass.
inline constexpr Index kFewOutputs = 7;

template <class T>
class BlockedPass {
 public:
  struct Block {
    Index first;            // row
    simd::Strided<T> rows;  // dense ones: centred, and with several outputs contiguous
    RowBlock sparse_rows;
    simd::Tile<T> scores;      // to be replaced by f(scores)
    T* second;                 // for a second f(scores), if `second_sums` is asked for
    std::span<double> totals;  // anything that is to be summed over the blocks
  };
  using Visitor = std::function<void(const Block&)>;

  // All are optional. With no model, the scores start at zero.
  struct Arrays {
    const WideModel<T>* model = nullptr;
    const WideModel<T>* sums = nullptr;
    const WideModel<T>* second_sums = nullptr;
    std::span<double> totals;
  };

  BlockedPass(const Design& design, Index outputs, Team& team);

  // Blocks are visited on several threads at once.
  void run(Arrays arrays, const Visitor& visit);

  // The time of one product, in float64 multiply-adds.
  double product_cost() const;

 private:
  struct Scratch {
    Buffer<T> rows, scores;
    Design::Stage sparse_rows;
  };

  void run_part(Index begin, Index end, Index lanes, const Arrays& arrays, const Visitor& visit);
  void add_sums(const Block& block, T* terms, const WideModel<T>& sums, Index top, Index bottom,
                bool adds) const;
  simd::Strided<T> load(Index first, Index count, T* stage) const;

  const Design& design_;
  const Matrix matrix_;
  Team& team_;
  const Index outputs_, width_;
  const bool is_widened_;  // one float64 output, on dense rows that are converted as they are read
  const bool is_in_place_;
  const Index block_rows_, stage_stride_;
  const std::vector<T> ones_;
  Pool<Scratch> scratch_;
  std::vector<WideModel<T>> partial_sums_;
};

}  // namespace pylinclf
