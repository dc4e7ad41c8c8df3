// Some columns of a dense X, centred, as a Design of their own.
#pragma once

#include "design.hpp"

namespace pylinclf {

class CopiedColumns {
 public:
  CopiedColumns(const Design& source, Indices features, Team& team)
      : values_(source.rows() * features.size()),
        design_(dense_matrix<double>(values_.data(), source.rows(), features.size(),
                                     features.size(), 1),
                {}) {
    constexpr Index kRowsAtOnce = 16;  // in a column-major X, they share cache lines
    const double work = kGatherCost * design_.entries();
    team.run_ranges(source.rows(), kRowsAtOnce, work, [&](Index begin, Index end) {
      double* out = &values_[begin * features.size()];
      for (Index row = begin; row < end; ++row) {
        with_entries(source.matrix(), row, [&](const auto entries) {
          for (const Index f : features)
            *out++ = entries.value(f) - (source.centre() ? source.centre()[f] : 0);
        });
      }
    });
  }

  const Design& design() const { return design_; }

 private:
  const Buffer<double> values_;
  const Design design_;
};

}  // namespace pylinclf
