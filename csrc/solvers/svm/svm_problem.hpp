// What all support vector machines take and return. Each is an adapter over the BoxQp solver.
#pragma once

#include "../../core/report.hpp"
#include "../../gram/tiled_gram.hpp"
#include "distinct_rows.hpp"

namespace pylinclf {

struct SvmSettings {
  Values bounds;  // C times each row's weight. Zero drops a row.
  Values scales;  // a path: the bounds times each of these, each warm-started from the last
  StopRule rule;  // `tol` bounds the KKT violation
  Index cache_bytes = 200 * kMegabyte;
  bool shrinking = true;
  // X, if the kernel is the plain x . z. Products then need no kernel values.
  const Matrix* linear_rows = nullptr;
};

// Arrays with one slice for each scale. A machine that is not one-vs-one has one "pair", and one
// coefficient for each row.
struct SvmSolution {
  std::span<double> coef;           // [scale][row][classes - 1]; the first slice is the start
  std::span<double> intercepts;     // [scale][pair]
  std::span<double> squared_norms;  // [scale][pair]: ||w||^2
  std::span<Report> reports;        // [scale][pair]
};

inline void require_nu(double nu) {
  require(nu > 0 && nu <= 1, "nu must be above 0 and at most 1");
}

// For the adapters. Checks their arguments, and calls train(gram, rows) with the fastest way to get
// the kernel values, and the distinct rows. `targets` has a value for each row, or is empty.
void train_on_fastest_gram(TiledGram& gram, const SvmSettings& settings, Values targets,
                           SvmSolution solution, Index pairs, Index coefs_per_row, Team& team,
                           const std::function<void(Gram&, const DistinctRows&)>& train);

}  // namespace pylinclf
