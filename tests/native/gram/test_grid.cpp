// The integer tiles against plain loops, in every instruction set that this CPU runs.
#include <doctest/doctest.h>

#include <numeric>
#include <pylinclf/simd/dispatch.hpp>
#include <random>

namespace {

using namespace pylinclf;

// Random levels up to `highest`, of which a word holds `per_word`. Bits have none.
struct GridCase {
  GridCase(const simd::GridForm& form, Index count, Index features, int highest, int per_word)
      : depth(per_word ? ceil_div(features, per_word) : features) {
    std::mt19937 random(count + features);
    for (Index i = 0; i < count; ++i) {
      Vector& row = levels.emplace_back(round_up(features, 8));
      for (Index k = 0; k < features; ++k) row[k] = i == 0 ? highest : random() % (highest + 1);
      auto& own = items.emplace_back(per_word ? round_up(depth, 16) : 0);
      if (per_word) CHECK(form.quantise(row.data(), row.size(), 1, 0, own.data()).lowest == 0);
      for (Index k = 0; !per_word && k < features; ++k) {
        if (row[k] != 0) own.push_back(k);
      }
    }
  }

  double dot(Index i, Index j, bool is_distance) const {
    double sum = 0;
    for (size_t k = 0; k < levels[i].size(); ++k) {
      const double u = levels[i][k], v = levels[j][k];
      sum += is_distance ? (u - v) * (u - v) : u * v;
    }
    return sum;
  }

  const Index depth;
  std::vector<Vector> levels;
  std::vector<std::vector<uint32_t>> items;
};

template <class T>
Index wrong_grid_values(const simd::GridForm& form, auto fill, Index lanes, const GridCase& data,
                        bool is_distance) {
  constexpr double kUnit = 0.25;
  const Index count = std::ssize(data.items), rows = std::min<Index>(count, 7);
  const Index padded = round_up(count, form.panel_width), width = round_up(count, lanes);
  std::vector<simd::GridRow> points;
  std::vector<uint32_t> terms(padded), words(padded * data.depth / (form.quantise ? 1 : 4));
  for (Index i = 0; i < count; ++i) {
    const uint32_t biased = form.bias * std::reduce(data.levels[i].begin(), data.levels[i].end());
    terms[i] = is_distance * data.dot(i, i, false);
    points.push_back({data.items[i].data(), static_cast<uint32_t>(data.items[i].size()),
                      is_distance ? terms[i] - 2 * biased : biased, terms[i]});
  }
  form.pack(points.data(), count, data.depth, words.data());
  std::vector<T> values(round_up(rows, simd::kTileRowStep) * width);
  fill(points.data(), {words.data(), data.depth, terms.data(), is_distance, kUnit},
       {values.data(), rows, width});
  Index wrong = 0;
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < count; ++j)
      wrong += values[i * width + j] != static_cast<T>(kUnit * data.dot(i, j, is_distance));
  }
  return wrong;
}

void check_grid_form(const simd::Ops& ops, const simd::GridForm& form, Index features, int highest,
                     int per_word) {
  if (!form.pack) return;
  for (const Index count : {1, 21, 135}) {
    const GridCase data(form, count, features, highest, per_word);
    for (const bool is_distance : {false, true}) {
      INFO(std::string(ops.name), ": ", count, " x ", features, ", up to ", highest);
      CHECK(wrong_grid_values<float>(form, form.float32, ops.float32.lanes, data, is_distance) ==
            0);
      CHECK(wrong_grid_values<double>(form, form.float64, ops.float64.lanes, data, is_distance) ==
            0);
    }
  }
}

}  // namespace

TEST_CASE("tiles of bits, bytes and shorts are exact") {
  for (const simd::Ops* ops : simd::supported_ops()) {
    for (const Index features : {1, 37, 600}) {  // a byte counts only 255 bits
      check_grid_form(*ops, ops->grids.bits, features, 1, 0);
      check_grid_form(*ops, ops->grids.bytes, features, 255, 4);
      check_grid_form(*ops, ops->grids.shorts, features, features == 1 ? 32767 : 900, 2);
    }
  }
}
