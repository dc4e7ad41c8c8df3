// SMO for a fit that has no time for its first gradient.
//
// At a start with many support vectors, as a nu machine or a warm start has, the gradient costs a
// large part of a whole fit. That of a random sample of the variables is cheap, and lets SMO solve
// for those. This is block coordinate ascent: each sample raises the objective, so the next warm
// start is a better one. The sample also gives an estimate of the multipliers.
#pragma once

#include "../../core/random.hpp"
#include "../../core/report.hpp"
#include "working_set.hpp"

namespace pylinclf {

class SampledSteps {
 public:
  static constexpr Index kSize = 1024;

  SampledSteps(BoxQp& qp, Gram& gram, Team& team);

  // Draws a sample and computes its gradient. Returns the seconds that the gradient of all
  // variables would take at that pace.
  double draw();
  // Solves for the sample that is drawn, and then for new ones until a limit is reached. Returns
  // the multipliers of the last. qp.gradient is left with no meaning.
  PerGroup<double> solve(Monitor& monitor);

 private:
  PerGroup<double> solve_sample(Monitor& monitor);

  BoxQp& qp_;
  Gram& gram_;
  Team& team_;
  Random random_;
  std::vector<Index> sample_;
  Vector gradient_;  // of the sample
  WorkingSet<double> set_;
};

}  // namespace pylinclf
