// Tells when SMO has stopped making progress.
#pragma once

#include "../../core/common.hpp"

namespace pylinclf {

// Counts work, in pair steps, since the violation last halved.
class StallWatch {
 public:
  explicit StallWatch(Index size) : patience_(kPatience + kPatiencePerVariable * size) {}

  bool has_stalled(double violation, Index work) {
    idle_work_ += work;
    if (violation < best_ / 2) {
      best_ = violation;
      idle_work_ = 0;
    }
    return idle_work_ > patience_;
  }

  void reset() {
    best_ = kInfinity;
    idle_work_ = 0;
  }

 private:
  // Far more than an ill-conditioned problem needs, and yet only seconds.
  static constexpr Index kPatience = 1'000'000, kPatiencePerVariable = 500;

  const Index patience_;
  double best_ = kInfinity;
  Index idle_work_ = 0;
};

}  // namespace pylinclf
