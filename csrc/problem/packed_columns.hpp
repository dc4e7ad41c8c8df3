// A copy of a wide sparse X that poses the same L2-penalised problem, and is faster to pass over.
//
// Rows without a cost are left empty. Columns go in order of frequency, so that the weights which
// most rows need share cache lines. The columns that occur in only one row, which in text are half
// of all, become one column for that row: their weights are in proportion to their entries anyway.
#pragma once

#include "../design/design.hpp"

namespace pylinclf {

class PackedColumns {
 public:
  PackedColumns(const Design& design, Values costs, Team& team);

  Matrix rows() const;

  // From X's weights to the copy's and back, as coefficient tables.
  Vector reduce(Values table) const;
  void expand(Values reduced, std::span<double> table) const;

 private:
  // X's weight j is factors_[j] times the copy's weight places_[j]. The intercept is the last.
  std::vector<Column> places_;
  Vector factors_;
  Index features_ = 0;

  std::vector<Column> starts_;
  Buffer<Column> columns_;
  Buffer<double> values_;
};

}  // namespace pylinclf
