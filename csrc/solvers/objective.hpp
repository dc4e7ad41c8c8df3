// The Objective seam: all that Newton's method knows about the function it minimises.
#pragma once

#include "../losses/loss.hpp"

namespace pylinclf {

class Objective {
 public:
  virtual ~Objective() = default;

  // Returns the value, and sets the point that all the other calls refer to.
  virtual double evaluate(Values point, std::span<double> gradient) = 0;

  virtual void hessian_product(Values vector, std::span<double> out) = 0;

  // Renews the preconditioner, given how many products the last one took. Returns how many this
  // one should get at most: zero if it is the inverse of the Hessian itself.
  virtual Index prepare_preconditioner(Index last_products) = 0;
  virtual void precondition(Values residual, std::span<double> out) = 0;

  virtual void aim(Values direction) = 0;
  virtual LinePoint along(double length) = 0;

  // An upper bound on value - minimum, or NaN if there is no dual. Where it would exceed
  // `of_interest`, a cheaper estimate that does too may stand in.
  virtual double duality_gap(double of_interest) = 0;
};

}  // namespace pylinclf
