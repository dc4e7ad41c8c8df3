#include "grid.hpp"

#include <deque>

#include "../core/route.hpp"
#include "comparison.hpp"
#include "row_reading.hpp"

namespace pylinclf {
namespace {

// Fewer rows on either side do not repay the pass that checks and copies them.
constexpr Index kFewestGridRows = 256;
// A panel of more bits would outgrow the second-level cache.
constexpr Index kMostBitFeatures = 8192;
// Turning a sum into a value, in multiply-adds.
constexpr double kConversionCost = 3;

}  // namespace

// Copies the rows into one form, and gives up at the first that it cannot hold.
class Grid::Builder {
 public:
  Builder(const Comparison& comparison, Spacing spacing, const simd::GridForm& form, Index per_word)
      : comparison_(comparison), spacing_(spacing), features_(comparison.right.cols) {
    const double step = spacing.step;
    grid_->form = &form;
    grid_->unit = comparison.overlap == simd::Overlap::kProduct ? step * step : step;
    if (grid_->is_bits()) {
      grid_->depth = features_;
      grid_->cost = comparison.nonzeros_per_row / 2 + kConversionCost;
      return;
    }
    grid_->depth = ceil_div(features_, per_word);
    grid_->cost = grid_->depth + kConversionCost;
    stride_ = round_up(grid_->depth, simd::ops().float32.lanes);
    padded_ = round_up(features_, kLineValues<double>);
    width_ = per_word == 4 ? 255 : kMostLevels;
    // Other rows may reach further than the sample, but hardly under a lowest value of zero.
    if (spacing.lowest < 0 || spacing.origin != 0)
      lowest_ = spacing.lowest - std::floor((width_ - (spacing.highest - spacing.lowest)) / 2);
  }

  double cost() const { return grid_->cost; }
  bool holds_sample() const { return spacing_.highest - spacing_.lowest <= width_; }

  std::unique_ptr<const Grid> build(Team& team) {
    copy(comparison_.right, grid_->sides_[0], team);
    if (!is_same_view(comparison_.left, comparison_.right))
      copy(comparison_.left, grid_->sides_[1], team);
    if (has_failed_) return nullptr;
    for (const Side& side : grid_->sides_) {
      for (const Point& point : side.points)
        grid_->largest_norm = std::max(grid_->largest_norm, point.squares * grid_->unit);
    }
    grid_->is_exact = is_exact_;
    return std::move(grid_);
  }

 private:
  void copy(const Matrix& matrix, Side& side, Team& team) {
    // A shelf of words is large enough for huge pages.
    const Index step =
        std::clamp<Index>(kMegabyte / (stride_ + 1) + 1, kTaskRows, 2 * kLightTaskRows);
    side.points.resize(matrix.rows);
    side.shelves.resize(ceil_div(matrix.rows, step));
    team.run_ranges(
        matrix.rows, step, kGatherCost * stored_entries(matrix), [&](Index begin, Index end) {
          if (has_failed_) return;
          const std::span points(&side.points[begin], end - begin);
          grid_->is_bits() ? copy_bits(matrix, begin, points, side.shelves[begin / step])
                           : copy_words(matrix, begin, points, side.shelves[begin / step]);
        });
  }

  void copy_bits(const Matrix& matrix, Index first, std::span<Point> points,
                 Buffer<uint32_t>& shelf) {
    std::vector<uint32_t> features;
    for (Index i = 0; i < std::ssize(points) && !has_failed_; ++i) {
      const size_t before = features.size();
      for_each_nonzero(matrix, first + i, [&](Index col, double value) {
        features.push_back(col);
        if (value != spacing_.step) has_failed_ = true;
      });
      const uint32_t size = features.size() - before, term = comparison_.is_distance * size;
      points[i] = {{nullptr, size, term, term}, 1.0 * size, 0};
    }
    const uint32_t* items = shelf.reserve(features.size());
    std::ranges::copy(features, shelf.data());
    for (Point& point : points) point.row.items = std::exchange(items, items + point.row.size);
  }

  void copy_words(const Matrix& matrix, Index first, std::span<Point> points,
                  Buffer<uint32_t>& shelf) {
    const double step = spacing_.step, bias = grid_->form->bias;
    const Vector origin(features_, spacing_.origin);
    Vector values(padded_);
    uint32_t* words = shelf.reserve(points.size() * stride_);
    for (Index i = 0; i < std::ssize(points) && !has_failed_; ++i, words += stride_) {
      load_shifted(matrix, first + i, origin.data(), values.data());
      std::fill(words + grid_->depth, words + stride_, 0);
      const auto [sum, squares, squared_misses, lowest, highest] =
          grid_->form->quantise(values.data(), padded_, step, lowest_, words);
      // Two rows' distance is at most twice the sum of their squares.
      const double miss = std::sqrt(squared_misses), length = std::sqrt(squares) * step;
      if (!(lowest >= lowest_ && highest <= lowest_ + width_ && 4 * squares < 0x1p31 &&
            miss <= 4 * kWidestMiss * std::sqrt(features_) * (spacing_.highest - spacing_.lowest) *
                        step)) {
        has_failed_ = true;
        return;
      }
      if (miss > 2 * kEpsilon * length) is_exact_ = false;
      // A level is its item plus the lowest. That and the bias leave these terms in a dot product.
      const double count = grid_->depth * (width_ == 255 ? 4 : 2), items = sum - count * lowest_;
      const double as_row = (bias + lowest_) * items + count * lowest_ * lowest_;
      const auto term = [&](double in_product) {
        return static_cast<uint32_t>(
            static_cast<int64_t>(comparison_.is_distance ? squares - 2 * in_product : in_product));
      };
      points[i] = {
          {words, 0, term(as_row), term(lowest_ * items)}, squares, miss + 2 * kEpsilon * length};
    }
  }

  const Comparison& comparison_;
  const Spacing spacing_;
  const Index features_;
  Index stride_ = 0, padded_ = 0;  // of a row's words, and of its values
  double lowest_ = 0, width_ = 1;  // the levels that the form can hold
  std::unique_ptr<Grid> grid_ = std::make_unique<Grid>();
  std::atomic<bool> has_failed_ = false, is_exact_ = true;
};

std::unique_ptr<const Grid> Grid::find(const Comparison& comparison, Indices sample, Team& team) {
  const Matrix& right = comparison.right;
  if (comparison.overlap == simd::Overlap::kHarmonic ||
      std::min(comparison.left.rows, right.rows) < kFewestGridRows)
    return nullptr;
  const std::optional<Spacing> spacing = guess_spacing(right, sample);
  // Only a distance is blind to the origin.
  if (!spacing || (spacing->origin != 0 && !comparison.is_distance) || !is_chosen("grid"))
    return nullptr;
  const simd::GridOps& forms = simd::ops().grids;
  std::deque<Builder> builders;
  if (spacing->origin == 0 && spacing->lowest == 0 && right.cols <= kMostBitFeatures)
    builders.emplace_back(comparison, *spacing, forms.bits, 0);
  // The minimum of two bits is their product, but not that of other levels.
  if (comparison.overlap == simd::Overlap::kProduct) {
    if (forms.bytes.pack) builders.emplace_back(comparison, *spacing, forms.bytes, 4);
    if (forms.shorts.pack) builders.emplace_back(comparison, *spacing, forms.shorts, 2);
  }
  std::vector<Index> order = index_range(0, std::ssize(builders));
  std::ranges::stable_sort(order, {}, [&](Index k) { return builders[k].cost(); });
  for (const Index k : order) {
    if (!builders[k].holds_sample() || builders[k].cost() >= comparison.cost()) continue;
    if (auto grid = builders[k].build(team)) return grid;
  }
  return nullptr;
}

void GridStrip::pack(const Grid& grid, std::span<const simd::GridRow> points) {
  const Index count = std::ssize(points), width = round_up(count, grid.form->panel_width);
  grid.form->pack(points.data(), count, grid.depth,
                  words_.reserve(width * grid.panel_bytes() / sizeof(uint32_t)));
  // A bit panel is padded with empty points, and one of words with its last point.
  std::fill_n(terms_.reserve(width), width, grid.is_bits() ? 0 : points.back().col_term);
  std::ranges::transform(points, terms_.data(), &simd::GridRow::col_term);
}

}  // namespace pylinclf
