#include "svm_problem.hpp"

#include "../model/svm_model.hpp"

namespace pylinclf {

void SvmProblem::check(Index rows) const {
  require(checked_pair_count(classes) == 1 || machine == Machine::kClassifier,
          "only a classifier has classes");
  require_size(bounds, rows, "bounds");
  require(std::ranges::all_of(bounds, [](double bound) { return bound >= 0; }),
          "bounds must not be negative");
  require_finite(scales, steps(), "scales");
  require(steps() > 0 && std::ranges::min(scales) > 0, "scales must be positive");
  require(rule.tol > 0 && cache_bytes >= 0, "tol and the cache size must be positive");
  require(!linear_rows || linear_rows->rows == rows, "the rows do not match the kernel matrix");
  if (!start.empty()) require_finite(start, rows * (classes - 1), "start");
  if (nu || machine == Machine::kOneClass) {
    require(nu > 0 && nu <= 1, "nu must be above 0 and at most 1");
    require_finite(bounds, rows, "bounds");
  }
  if (machine == Machine::kClassifier) {
    require_size(labels, rows, "labels");
    return require_indices(labels, classes, "labels");
  }
  require(simd::max_magnitude(bounds) > 0, "some row must have a positive bound");
  if (machine == Machine::kOneClass) return require_size(scales, 1, "scales");
  require_finite(real.values, rows, "targets");
  require(real.epsilon >= 0 && real.epsilon < kInfinity, "epsilon must not be negative");
}

}  // namespace pylinclf
