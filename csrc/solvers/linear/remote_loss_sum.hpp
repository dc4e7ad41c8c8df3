// A LossSum whose rows are spread over a cluster. A pass costs a round trip, and may read all the
// data from disk, so each finds what the solver is likely to ask for next as well:
//
// - A gradient comes with the class flows, and with the Hessian or its diagonal if those have been
//   wanted lately. Least squares keeps its Hessian.
// - A line search gets a ladder of step lengths, and interpolates where the loss is smooth enough.
//
// Only steps rest on such guesses. Values, gradients and dual sums are always those of a pass.
#pragma once

#include <functional>
#include <optional>

#include "partition_sums.hpp"

namespace pylinclf {

// Returns the total of partition_sums() over all partitions, which has so many entries.
using SumOverPartitions = std::function<Vector(const Question&, Index size)>;

class RemoteLossSum : public LossSum {
 public:
  // `observe` is told each model that a pass has measured, and its loss before any smoothing.
  using Observer = std::function<void(Values, double)>;
  RemoteLossSum(ModelShape model_shape, const LossTraits& loss, PassCosts costs,
                SumOverPartitions total, Observer observe);

  PassCosts costs() const override { return costs_; }
  double evaluate(Values model, std::span<double> gradient) override;
  void hessian_product(Values vector, std::span<double> out) override;
  void hessian_diagonal(std::span<double> out) override;
  void add_hessian(std::span<double> upper) override;
  Vector hessian_on(Indices set) override;
  void aim(Values direction) override;
  LinePoint along(double length) override;
  Vector class_flows() override { return flows_; }
  double dual_sums(Values factors, std::span<double> correlation) override;

  // For a hinge or a tube. The slopes at the present point, if there is one, become the
  // multipliers.
  void smooth(double sharpness);
  double unsmoothed_value() const { return unsmoothed_value_; }

 private:
  Vector ask(Question question, Index size) const;
  void measure();
  double hessian_cost(Index side) const;
  bool has_whole_hessian() const { return !hessian_.empty() && std::ssize(set_) == shape.size(); }
  void add_hessian_on(Indices set, std::span<double> upper);
  Vector times_known_hessian(Values vector) const;
  void measure_line(double length);

  const bool is_quadratic_;
  const PassCosts costs_;
  const SumOverPartitions total_;
  const Observer observe_;
  Vector rounds_, sharpnesses_;

  // The present point, and what is known of it. The rest is empty until it is.
  Vector model_;
  double value_ = 0, unsmoothed_value_ = 0;
  Vector flows_, gradient_, diagonal_;
  std::vector<Index> set_;
  Vector hessian_;  // the upper triangle on `set_`, row by row
  Vector direction_;
  std::map<double, LinePoint> line_;

  // What the solver has asked for at this point, and whether the last one's set would have served.
  bool wants_diagonal_ = false, wants_hessian_ = false;
  bool wanted_hessian_ = false, is_set_steady_ = false;
};

}  // namespace pylinclf
