#include "picked_columns.hpp"

namespace pylinclf {

PickedColumns::PickedColumns(const Design& whole, Indices features, Values costs, Team& team)
    : starts_(whole.rows() + 1), columns_(whole.entries() + 1), values_(whole.entries() + 1) {
  std::vector<Column> places(whole.features(), kNone);
  for (Index k = 0; k < std::ssize(features); ++k) places[features[k]] = k;
  Design::Stage stage;
  size_t count = 0;
  for (Index row = 0; row < whole.rows(); starts_[++row] = count) {
    team.control().poll_at_step(row);
    if (costs[row] == 0) continue;
    for_each_entry(whole.load(row, stage)[0], [&](Index feature, double value) {
      columns_[count] = places[feature];
      values_[count] = value;
      count += places[feature] != kNone;
    });
  }
  design_.emplace(csr_matrix<double, Column>({values_.data(), count}, {columns_.data(), count},
                                             starts_, std::ssize(features)),
                  Values{});
}

}  // namespace pylinclf
