// The rows that have weight and their cached Gram, for a machine that is a single BoxQp.
#pragma once

#include "../../gram/cached_gram.hpp"
#include "../../simd/finite.hpp"
#include "svm_problem.hpp"

namespace pylinclf {

class LiveRows {
 public:
  LiveRows(Gram& whole, const SvmSettings& settings, Team& team)
      : rows(with_weight(settings.bounds)),
        subset_(whole, rows),
        gram_(make_cached_gram(subset_, settings.cache_bytes, cache_, team)) {}

  Gram& gram() { return *gram_; }

  const std::vector<Index> rows;

 private:
  static std::vector<Index> with_weight(Values bounds) {
    require_finite(bounds, std::ssize(bounds), "bounds");
    std::vector<Index> found = index_range(0, std::ssize(bounds));
    std::erase_if(found, [&](Index row) { return bounds[row] == 0; });
    require(!found.empty(), "some row must have a positive bound");
    return found;
  }

  SubsetGram subset_;
  Buffer<std::byte> cache_;
  const std::unique_ptr<Gram> gram_;
};

}  // namespace pylinclf
