// A copy of some columns of sparse rows. Rows without a cost are left empty.
#pragma once

#include <optional>

#include "design.hpp"

namespace pylinclf {

class PickedColumns {
 public:
  static bool takes(const Design& whole) {
    return whole.is_sparse() && whole.entries() < std::numeric_limits<Column>::max();
  }

  // The features must rise.
  PickedColumns(const Design& whole, Indices features, Values costs, Team& team);

  const Design& design() const { return *design_; }

 private:
  std::vector<Column> starts_;
  Buffer<Column> columns_;
  Buffer<double> values_;
  std::optional<Design> design_;
};

}  // namespace pylinclf
