// Clusters of nearby points, with a bound on the kernel values between any two of them.
//
// A k-d tree is grown on a sample of the columns' points, and each leaf is a cluster. The points of
// a cluster, on either side of the matrix, lie in a bounding box. No two points are closer than
// their boxes are, which bounds a kernel that decays with distance.
#pragma once

#include <optional>

#include "../core/team.hpp"
#include "expression.hpp"

namespace pylinclf {

struct Clusters {
  // Whether the kernel decays, is cheap, and has a large matrix.
  static bool may_pay(const Expression& expression);
  // Nothing, unless that holds and most kernel values are at most `negligible`.
  static std::optional<Clusters> find(const Expression& expression, double negligible, Team& team);

  double largest_value(Index row_cluster, Index col_cluster) const {
    return largest_values[row_cluster * count + col_cluster];
  }

  Index count;  // they are numbered along the tree, so that neighbours tend to be near
  std::vector<Index> of_rows, of_cols;
  Vector largest_values;
};

// Positions in `labels`, ordered by their label, and where each label's run starts and the last
// ends.
struct Grouping {
  Grouping(Indices labels, Index count);

  Indices members(Index label) const {
    return Indices(order).subspan(starts[label], starts[label + 1] - starts[label]);
  }

  std::vector<Index> order, starts;
};

}  // namespace pylinclf
