// Coordinate descent on a penalised quadratic, over a working set of coordinates:
//
//   minimise  g' (v - w) + (v - w)' H (v - w) / 2 + penalty(v)
//
// Sweeps find out which coordinates are zero. When they slow down, because the rest are
// correlated, conjugate gradients on those take over for a while.
#pragma once

#include "../../core/random.hpp"
#include "../../losses/penalty.hpp"
#include "quadratic_model.hpp"

namespace pylinclf {

class PrimalDescent {
 public:
  // Coordinates from `weight_count` on are intercepts, and have no penalty.
  PrimalDescent(QuadraticModel& model, Indices coordinates, Values point, Values gradient,
                Penalty penalty, Index weight_count, Control& control);

  // Runs until the violation has fallen by `reduction`. Returns v, for the working set.
  Vector solve(double reduction, Random& random);

 private:
  struct Variable {
    Index coordinate;
    Penalty penalty;
    double start, value, gradient;
    double damping, curvature;  // the second includes the first
  };

  double slope(const Variable& variable) const;
  double sweep(Indices order);
  void refine_support(Index max_products);
  Vector support_direction(Indices support, Values slopes, Index max_products);
  Vector product(Indices support, Values vector);

  QuadraticModel& model_;
  Control& control_;
  std::vector<Variable> variables_;
};

}  // namespace pylinclf
