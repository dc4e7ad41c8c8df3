#include "packed_columns.hpp"

#include <bit>
#include <cmath>

namespace pylinclf {

PackedColumns::PackedColumns(const Design& design, Values costs, Team& team)
    : places_(design.features() + 1),
      factors_(places_.size()),
      starts_(design.rows() + 1),
      columns_(design.entries()),
      values_(design.entries()) {
  Design::Stage stage;
  const auto for_each_row = [&](auto visit) {
    for (Index row = 0; row < design.rows(); ++row) {
      team.control().poll_at_step(row);
      visit(row, costs[row] > 0 ? design.load(row, stage)[0] : Row<double>{});
    }
  };
  std::vector<Column> counts(design.features());
  for_each_row(
      [&](Index, Row<double> x) { for_each_entry(x, [&](Index j, double) { ++counts[j]; }); });

  // A tier holds columns of about equal frequency, in their own order. So a row's entries stay
  // sorted if they are dealt out tier by tier. The last tier is the columns with one entry.
  constexpr int kTiers = 16;
  std::vector<uint8_t> tiers(counts.size());
  for (size_t j = 0; j < counts.size(); ++j)
    tiers[j] =
        kTiers - 1 -
        std::min<int>((std::bit_width<uint32_t>(std::max(counts[j], 1) - 1) + 1) / 2, kTiers - 1);
  for (int tier = 0; tier < kTiers - 1; ++tier) {
    for (size_t j = 0; j < counts.size(); ++j) {
      if (tiers[j] != tier) continue;
      places_[j] = features_++;
      factors_[j] = 1;
    }
  }

  for_each_row([&](Index row, Row<double> x) {
    Column next[kTiers + 1] = {starts_[row]};
    for_each_entry(x, [&](Index j, double) { ++next[tiers[j] + 1]; });
    std::partial_sum(next, next + kTiers + 1, next);
    const Column merged = starts_[row + 1] = next[kTiers - 1];
    for_each_entry(x, [&](Index j, double value) {
      const Column at = next[tiers[j]]++;
      columns_[at] = at < merged ? places_[j] : j;
      values_[at] = value;
    });
    double length = 0;
    for (Column at = merged; at < next[kTiers]; ++at) length = std::hypot(length, values_[at]);
    if (length == 0) return;
    for (Column at = merged; at < next[kTiers]; ++at) {
      places_[columns_[at]] = features_;
      factors_[columns_[at]] = values_[at] / length;
    }
    columns_[merged] = features_++;
    values_[merged] = length;
    ++starts_[row + 1];
  });
  places_.back() = features_ = std::max<Index>(features_, 1);
  factors_.back() = 1;
}

Matrix PackedColumns::rows() const {
  const size_t entries = starts_.back();
  return csr_matrix<double, Column>({values_.data(), entries}, {columns_.data(), entries}, starts_,
                                    features_);
}

Vector PackedColumns::reduce(Values table) const {
  const Index size = std::ssize(places_), outputs = std::ssize(table) / size;
  Vector reduced(outputs * (features_ + 1));
  for (Index o = 0; o < outputs; ++o) {
    for (Index j = 0; j < size; ++j)
      reduced[o * (features_ + 1) + places_[j]] += factors_[j] * table[o * size + j];
  }
  return reduced;
}

void PackedColumns::expand(Values reduced, std::span<double> table) const {
  const Index size = std::ssize(places_);
  for (Index o = 0; o < std::ssize(table) / size; ++o) {
    for (Index j = 0; j < size; ++j)
      table[o * size + j] = factors_[j] * reduced[o * (features_ + 1) + places_[j]];
  }
}

}  // namespace pylinclf
