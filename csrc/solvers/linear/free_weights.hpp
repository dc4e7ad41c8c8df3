// The weights that have no penalty, with the intercepts. A dual point must make the slope of each
// zero, unless it presses on a bound. So a fit has a duality gap only once they have settled: once
// those slopes are zero up to rounding. The loss may also fall for ever along them.
#pragma once

#include "../../losses/penalty.hpp"

namespace pylinclf {

class FreeWeights {
 public:
  FreeWeights(LossSum& data, Penalty penalty);

  // If not, the intercepts need not settle, since balancing_factors() zeroes their slopes.
  bool exist() const { return count_ > 0; }
  bool are_all() const { return count_ == data_.shape.weight_count(); }

  struct Slack {
    double gain;  // of an exact step along each alone, in total
    bool is_settled;
  };
  // These take the point at which the data was last evaluated.
  Slack slack(Values model, Values gradient, double value) const;
  std::vector<Index> movable(Values model, Values gradient) const;

  // What a dual bound must give up for the slopes that are left. Rounding can hide a true slope,
  // so this lets each weight move by as much as its own size.
  double doubt(Values model, Values gradient) const;

  // Notes whether the free part of a step that gains little leads nowhere.
  void watch(Values model, Values step, Values gradient, double loss, double small_gain);
  // Whether one did. An outlier can fake that, but the model then goes on far beyond such steps.
  bool escape(Values model) const;
  bool leave_no_loss(Values model, double value) const;

 private:
  LossSum& data_;
  const Penalty penalty_;
  std::vector<Index> members_;
  Index count_ = 0;  // without the intercepts
  Vector escape_;    // that step
  double escape_start_ = 0, escape_gain_ = 0;
};

}  // namespace pylinclf
