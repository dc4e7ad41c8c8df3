// The rows with the highest scores in a stream. Most offers fail one predictable comparison.
#pragma once

#include <algorithm>

#include "../../core/common.hpp"

namespace pylinclf {

class Leaders {
 public:
  // Keeps up to `count` rows, of those that score over `threshold`.
  Leaders(Index count, double threshold) : count_(count), threshold_(threshold) {}

  bool would_take(double score) const { return score > threshold_; }

  void take(double score, Index row) {
    entries_.emplace_back(-score, row);
    if (std::ssize(entries_) > 2 * count_) trim();
  }

  std::vector<Index> rows() {
    trim();
    std::vector<Index> rows;
    for (const auto& entry : entries_) rows.push_back(entry.second);
    return rows;
  }

 private:
  void trim() {
    if (std::ssize(entries_) <= count_) return;
    std::ranges::nth_element(entries_, entries_.begin() + count_);
    threshold_ = -entries_[count_].first;
    entries_.resize(count_);
  }

  const Index count_;
  double threshold_;
  std::vector<std::pair<double, Index>> entries_;
};

}  // namespace pylinclf
