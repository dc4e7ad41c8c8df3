#include "clustered_gram.hpp"

#include "../simd/finite.hpp"

namespace pylinclf {
namespace {

// Some consecutive clusters of rows, and the clusters of columns that are near any of them.
struct Part {
  Index begin = 0, end = 0;  // in the rows' order
  std::vector<char> is_near;
  Index near_cols = 0;

  double cost() const { return (end - begin + kPackingCost) * (near_cols + kPackingCost); }

  std::vector<Index> near_members(const Grouping& cols) const {
    std::vector<Index> members;
    members.reserve(near_cols);
    for (Index cluster = 0; cluster < std::ssize(is_near); ++cluster) {
      if (!is_near[cluster]) continue;
      members.insert(members.end(), cols.members(cluster).begin(), cols.members(cluster).end());
    }
    return members;
  }
};

// Cuts a product into parts. A cluster joins the part before it if that costs less than packing its
// columns again.
std::vector<Part> plan(const Clusters& clusters, const Grouping& rows, const Grouping& cols,
                       double negligible) {
  std::vector<Index> present = index_range(0, clusters.count);
  std::erase_if(present, [&](Index cluster) { return cols.members(cluster).empty(); });
  std::vector<Part> parts;
  for (Index a = 0; a < clusters.count; ++a) {
    if (rows.members(a).empty()) continue;
    Part own{rows.starts[a], rows.starts[a + 1], std::vector<char>(clusters.count)};
    Part joined = parts.empty() ? own : parts.back();
    joined.end = own.end;
    for (const Index b : present) {
      if (clusters.largest_value(a, b) <= negligible) continue;
      own.near_cols += std::ssize(cols.members(b));
      joined.near_cols += !joined.is_near[b] * std::ssize(cols.members(b));
      own.is_near[b] = joined.is_near[b] = true;
    }
    if (!parts.empty() && joined.cost() <= parts.back().cost() + own.cost()) {
      parts.back() = std::move(joined);
    } else {
      parts.push_back(std::move(own));
    }
  }
  return parts;
}

}  // namespace

double ClusteredGram::most_left_out(Indices cols, Values coef, double negligible) const {
  if (!clusters_ || negligible == 0) return 0;
  Vector totals(clusters_->count);
  for (Index k = 0; k < std::ssize(cols); ++k)
    totals[clusters_->of_cols[cols[k]]] += std::abs(coef[k]);
  double most = 0;
  for (Index a = 0; a < clusters_->count; ++a) {
    double sum = 0;
    for (Index b = 0; b < clusters_->count; ++b) {
      const double value = clusters_->largest_value(a, b);
      sum += value <= negligible ? value * totals[b] : 0;
    }
    most = std::max(most, sum);
  }
  return most;
}

std::vector<Index> ClusteredGram::regions(Indices rows) const {
  if (!clusters_) return {};
  const Grouping grouping(gather(clusters_->of_rows, rows), clusters_->count);
  std::vector<Index> found(rows.size());
  Index region = 0;
  for (const Part& part : plan(*clusters_, grouping, grouping, kNegligibleInSingle)) {
    for (Index k = part.begin; k < part.end; ++k) found[grouping.order[k]] = region;
    ++region;
  }
  return found;
}

void ClusteredGram::product(Indices rows, Indices cols, Values coef, Index outputs,
                            Accuracy accuracy, std::span<double> sums) {
  if (!clusters_ || accuracy.negligible == 0 || std::ssize(cols) < kPackingCost) {
    return tiles_.product(rows, cols, coef, outputs, accuracy, sums);
  }
  const Grouping by_row(gather(clusters_->of_rows, rows), clusters_->count);
  const Grouping by_col(gather(clusters_->of_cols, cols), clusters_->count);
  std::vector<Part> parts = plan(*clusters_, by_row, by_col, accuracy.negligible);
  std::erase_if(parts, [](const Part& part) { return part.near_cols == 0; });
  team_.run(std::ssize(parts), cost() * rows.size() * cols.size(), [&](Index number) {
    const Part& part = parts[number];
    const Indices mine = Indices(by_row.order).subspan(part.begin, part.end - part.begin);
    const std::vector<Index> near = part.near_members(by_col);
    Vector own_sums(mine.size() * outputs);
    tiles_.product(gather(rows, mine), gather(cols, near), gather_rows(coef, near, outputs),
                   outputs, accuracy, own_sums);
    add_rows_back(own_sums, mine, outputs, sums);
  });
}

// Each part meets itself and the near points that come before it, for both their sums.
void ClusteredGram::symmetric_product(Indices points, Values coef, Index outputs, Accuracy accuracy,
                                      std::span<double> sums) {
  if (!clusters_ || accuracy.negligible == 0) {
    return tiles_.symmetric_product(points, coef, outputs, accuracy, sums);
  }
  const Grouping grouping(gather(clusters_->of_rows, points), clusters_->count);
  for (Part& part : plan(*clusters_, grouping, grouping, accuracy.negligible)) {
    for (Index cluster = 0; cluster < clusters_->count; ++cluster) {
      part.is_near[cluster] &= grouping.starts[cluster] < part.begin;
    }
    std::vector<Index> members = part.near_members(grouping);
    const Index earlier = std::ssize(members);
    members.insert(members.end(), grouping.order.begin() + part.begin,
                   grouping.order.begin() + part.end);
    Vector own_sums(members.size() * outputs);
    tiles_.triangle_product(gather(points, members), earlier, gather_rows(coef, members, outputs),
                            outputs, accuracy.precision, own_sums);
    add_rows_back(own_sums, members, outputs, sums);
  }
}

void expand(TiledGram& gram, Indices cols, Values coef, Index outputs, Values intercepts,
            std::span<double> sums, Team& team) {
  require_indices(cols, gram.cols(), "cols");
  require_finite(coef, std::ssize(cols) * outputs, "the dual coefficients");
  require_size(sums, gram.expression().rows() * outputs, "the output");
  const double negligible = intercepts.empty() || !Clusters::may_pay(gram.expression())
                                ? 0
                                : lost_beside(intercepts, total_size(coef));
  ClusteredGram(gram, negligible, team)
      .product(index_range(0, gram.expression().rows()), cols, coef, outputs,
               {Precision::kDouble, negligible}, sums);
}

}  // namespace pylinclf
