// An approximation B of one class's own block of the softmax Hessian, on a working set. With it, a
// penalised quadratic is minimised with no pass over X.
#pragma once

#include "../../losses/penalty.hpp"
#include "softmax_hessian.hpp"

namespace pylinclf {

// A member of the working set. Those of one class rise by feature, and so end in any intercept.
struct ClassWeight {
  Index column;  // of the Hessian's design
  WeightPenalty penalty;
  // Of the feature, under the class's curvatures. Measured at that mean, the intercept is
  // independent of the weights. It is zero for the intercept itself, and if there is none.
  double mean;
  double damping, curvature;  // the second is about that mean, and includes the first

  // Whether it is off its kink and its bounds.
  bool is_free(double value) const { return penalty.piece(value).surround(value); }
};

class ClassBlock {
 public:
  virtual ~ClassBlock() = default;

  virtual double square(Values step) const = 0;  // step' B step

  // The proximal step: `point` becomes the v that minimises
  //   slopes' (v - point) + (v - point)' B (v - point) / (2 length) + penalty(v).
  virtual void step(std::span<double> point, Values slopes, double length) = 0;

  // solve() multiplies by the inverse of B + l2 I, on the weights that are free at this point. The
  // others are zero before and after.
  virtual void choose_face(Values point) = 0;
  virtual void solve(std::span<double> vector) const = 0;
};

// It knows each feature's mean and variance, which frees a solver from their origins and units.
std::unique_ptr<ClassBlock> make_diagonal_block(std::span<const ClassWeight> weights,
                                                bool has_intercept);

// It knows their correlations too, from a sample of the rows.
std::unique_ptr<ClassBlock> make_sampled_block(std::span<const ClassWeight> weights,
                                               const SoftmaxHessian& hessian, Index output,
                                               Team& team);
// The time to make and use one of this side, in multiply-adds, if X' X takes `gram_cost`.
double sampled_block_cost(const Design& design, double gram_cost, Index side);

}  // namespace pylinclf
