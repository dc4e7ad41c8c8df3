// The cached Gram of the distinct rows, for a machine that is a single BoxQp.
#pragma once

#include "../../gram/cached_gram.hpp"
#include "../../simd/finite.hpp"
#include "svm_problem.hpp"

namespace pylinclf {

class LiveGram {
 public:
  LiveGram(Gram& whole, Indices rows, const SvmSettings& settings, Team& team)
      : subset_(whole, rows), gram_(make_cached_gram(subset_, settings.cache_bytes, cache_, team)) {
    require(!rows.empty(), "some row must have a positive bound");
  }

  Gram& operator*() { return *gram_; }

 private:
  SubsetGram subset_;
  Buffer<std::byte> cache_;
  const std::unique_ptr<Gram> gram_;
};

}  // namespace pylinclf
