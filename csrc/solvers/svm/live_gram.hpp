// The cached Gram of the distinct rows, for a machine that is a single BoxQp.
#pragma once

#include "../../gram/cached_gram.hpp"
#include "../../problem/svm_problem.hpp"

namespace pylinclf {

class LiveGram {
 public:
  LiveGram(Gram& whole, Indices rows, const SvmProblem& problem, Team& team)
      : subset_(whole, rows), gram_(make_cached_gram(subset_, problem.cache_bytes, cache_, team)) {}

  Gram& operator*() { return *gram_; }

 private:
  SubsetGram subset_;
  Buffer<std::byte> cache_;
  const std::unique_ptr<Gram> gram_;
};

}  // namespace pylinclf
