#include "clusters.hpp"

#include "../core/random.hpp"
#include "../core/route.hpp"
#include "gram.hpp"

namespace pylinclf {
namespace {

constexpr Index kTreeSample = 2048;
// This bounds both the clusters and the features. Their table takes its cube to fill.
constexpr Index kMostClusters = 256;

// For each feature, an interval. It is empty until a point is included.
struct Box {
  explicit Box(Index features) : low(features, kInfinity), high(features, -kInfinity) {}

  void include(const double* point) {
    for (size_t k = 0; k < low.size(); ++k) {
      low[k] = std::min(low[k], point[k]);
      high[k] = std::max(high[k], point[k]);
    }
  }

  double distance_to(const Box& other, simd::Overlap overlap) const {
    if (low[0] > high[0] || other.low[0] > other.high[0]) return kInfinity;
    double sum = 0;
    for (size_t k = 0; k < low.size(); ++k) {
      const double start = std::max(low[k], other.low[k]), end = std::min(high[k], other.high[k]);
      if (start > end) sum += difference_term(overlap, start, end);
    }
    return sum;
  }

  Vector low, high;
};

class Tree {
 public:
  explicit Tree(const Expression& expression)
      : kernel_(expression.root()),
        comparison_(expression.comparison(0)),
        features_(comparison_.right.cols) {
    // A stride could fall in step with an order in the data.
    Random random(0);
    const Index rows = comparison_.right.rows, size = std::min(rows, kTreeSample);
    sample_.resize(size * features_);
    for (Index k = 0; k < size; ++k) {
      load_dense(comparison_.right, size == rows ? k : random.below(rows), &sample_[k * features_]);
    }
    // A cluster of few rows cannot repay packing its columns.
    fewest_to_halve_ = std::max<Index>(4 * size / kMostClusters,
                                       8 * kPackingCost * size / std::max(expression.rows(), rows));
    std::vector<Index> members = index_range(0, size);
    grow(members);
  }

  Index leaves() const { return leaves_; }

  Index leaf_of(const double* point) const {
    const Branch* branch = branches_.data();
    while (branch->feature != kNone) {
      branch = point[branch->feature] <= branch->threshold ? branch + 1 : &branches_[branch->next];
    }
    return branch->next;
  }

 private:
  // Its lower half follows it. `next` is the upper half, or the number of a leaf.
  struct Branch {
    Index feature = kNone;  // at a leaf
    double threshold = 0;
    Index next = 0;
  };

  void grow(std::span<Index> members) {
    const Index own = std::ssize(branches_);
    const Branch split = splits_ + 1 < kMostClusters ? best_split(members) : Branch{};
    branches_.push_back(split);
    if (split.feature == kNone) {
      branches_[own].next = leaves_++;
      return;
    }
    ++splits_;
    const auto upper = std::stable_partition(members.begin(), members.end(), [&](Index k) {
      return sample_[k * features_ + split.feature] <= split.threshold;
    });
    grow({members.begin(), upper});
    branches_[own].next = std::ssize(branches_);
    grow({upper, members.end()});
  }

  // Splits at a feature's mean. A gap there, as in a one-hot column, parts the halves at once, and
  // the most even such split is taken. Otherwise the feature that varies most is.
  Branch best_split(Indices members) const {
    constexpr double kAcrossGap = 0.1;  // the most that the kernel may be
    const double size = members.size();
    Vector mean(features_), spread(features_), lower_count(features_);
    Box gap(features_);  // `high` is the highest point under the mean, and `low` the lowest over it
    for (const Index k : members) {
      for (Index f = 0; f < features_; ++f) mean[f] += sample_[k * features_ + f] * (1 / size);
    }
    for (const Index k : members) {
      for (Index f = 0; f < features_; ++f) {
        const double value = sample_[k * features_ + f];
        const bool is_lower = value <= mean[f];
        spread[f] += std::abs(value - mean[f]);
        lower_count[f] += is_lower;
        gap.high[f] = std::max(gap.high[f], is_lower ? value : -kInfinity);
        gap.low[f] = std::min(gap.low[f], is_lower ? kInfinity : value);
      }
    }
    Branch best;
    std::pair<double, double> best_merit;
    for (Index f = 0; f < features_; ++f) {
      const double smaller_half = std::min(lower_count[f], size - lower_count[f]);
      if (smaller_half == 0) continue;
      const bool has_gap = kernel_.largest_beyond(difference_term(comparison_.overlap, gap.low[f],
                                                                  gap.high[f])) <= kAcrossGap;
      const std::pair merit(has_gap * smaller_half, (size >= fewest_to_halve_) * spread[f]);
      if (merit > best_merit) {
        best_merit = merit;
        best = {f, std::midpoint(gap.high[f], std::nextafter(gap.low[f], -kInfinity))};
      }
    }
    return best;
  }

  const Node& kernel_;
  const Comparison& comparison_;
  const Index features_;
  Vector sample_;
  Index fewest_to_halve_ = 0, splits_ = 0, leaves_ = 0;
  std::vector<Branch> branches_;
};

bool is_mostly_negligible(const Expression& expression, double negligible) {
  Random random(0);
  Index count = 0;
  for (Index pair = 0; pair < kMostClusters; ++pair) {
    const Index row = random.below(expression.rows()), col = random.below(expression.cols());
    count += expression.root().largest_beyond(expression.comparison(0).exact_distance(row, col)) <=
             negligible;
  }
  return 2 * count > kMostClusters;
}

// Sets each point's cluster, and returns the clusters' boxes.
std::vector<Box> assign(const Matrix& points, const Tree& tree, std::vector<Index>& clusters,
                        Team& team) {
  const double work = kGatherCost * points.rows * points.cols;
  clusters.resize(points.rows);
  team.run_ranges(points.rows, kTreeSample, work, [&](Index begin, Index end) {
    Vector point(points.cols);
    for (Index row = begin; row < end; ++row) {
      load_dense(points, row, point.data());
      clusters[row] = tree.leaf_of(point.data());
    }
  });
  const Grouping grouping(clusters, tree.leaves());
  std::vector boxes(tree.leaves(), Box(points.cols));
  team.run(tree.leaves(), work, [&](Index cluster) {
    Vector point(points.cols);
    for (const Index row : grouping.members(cluster)) {
      load_dense(points, row, point.data());
      boxes[cluster].include(point.data());
    }
  });
  return boxes;
}

}  // namespace

Grouping::Grouping(Indices labels, Index count) : order(labels.size()), starts(count + 1) {
  for (const Index label : labels) ++starts[label + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Index> next = starts;
  for (Index k = 0; k < std::ssize(labels); ++k) order[next[labels[k]]++] = k;
}

// A costly kernel is cached instead, and a value must not depend on whether it was.
bool Clusters::may_pay(const Expression& expression) {
  const Node& kernel = expression.root();
  return std::min(expression.rows(), expression.cols()) >= kMostClusters &&
         1.0 * expression.rows() * expression.cols() >= kTreeSample * kTreeSample &&
         kernel.largest_beyond(0) < kInfinity && kernel.traits.cost < kCostWorthCaching &&
         expression.comparison(0).right.cols <= kMostClusters && is_chosen("clusters");
}

std::optional<Clusters> Clusters::find(const Expression& expression, double negligible,
                                       Team& team) {
  if (!(negligible > 0) || !may_pay(expression) || !is_mostly_negligible(expression, negligible))
    return {};
  const Node& kernel = expression.root();
  const Comparison& comparison = expression.comparison(0);
  const Tree tree(expression);
  Clusters found{tree.leaves()};
  const std::vector<Box> left = assign(comparison.left, tree, found.of_rows, team);
  const std::vector<Box> right = assign(comparison.right, tree, found.of_cols, team);
  found.largest_values.resize(found.count * found.count);
  team.run(found.count, kGatherCost * found.largest_values.size() * comparison.right.cols,
           [&](Index a) {
             for (Index b = 0; b < found.count; ++b) {
               found.largest_values[a * found.count + b] =
                   kernel.largest_beyond(left[a].distance_to(right[b], comparison.overlap));
             }
           });
  return found;
}

}  // namespace pylinclf
