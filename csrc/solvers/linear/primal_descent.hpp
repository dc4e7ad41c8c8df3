// Coordinate descent on a penalised quadratic, over a working set of coordinates:
//
//   minimise  g' (v - w) + (v - w)' H (v - w) / 2 + penalty(v)
//
// Sweeps (Friedman, Hastie and Tibshirani, 2010) find out which coordinates are at zero or at a
// bound. When they slow down, because the rest are correlated, a linear solve on those takes over:
// by conjugate gradients, or by a Cholesky factor if H is stored.
#pragma once

#include "../../core/random.hpp"
#include "../../losses/penalty.hpp"
#include "quadratic_model.hpp"

namespace pylinclf {

class PrimalDescent {
 public:
  // The arrays have an entry for each of the model's coordinates. Steps need no damping if the
  // model is the loss itself.
  PrimalDescent(QuadraticModel& model, std::span<const WeightPenalty> penalties, Values point,
                Values gradient, Team& team, bool damps = true);

  // Returns whether the violation has fallen by `reduction`, within `max_work` multiply-adds.
  bool solve(double reduction, double max_work, Random& random);

  Vector values() const;  // v, for the working set

 private:
  struct Variable {
    WeightPenalty penalty;
    double start, value, gradient;
    double damping, curvature;  // the second includes the first

    Bounds piece() const { return penalty.piece(value); }
  };

  double slope(Index k) const;
  double sweep(Indices order);
  void refine_support(Index max_products);
  void step_by_factor(std::vector<Index> support, Vector slopes);
  void step_by_products(Indices support, Values slopes, Index max_products);
  Vector support_direction(Indices support, Values slopes, Index max_products);
  Vector product(Indices support, Values vector);

  QuadraticModel& model_;
  Team& team_;
  std::vector<Variable> variables_;
};

}  // namespace pylinclf
