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

  // Updates the preconditioner, given how many Hessian-vector products the last solve took. Returns
  // the most that the next solve should take, or zero if the preconditioner is the exact inverse of
  // the Hessian.
  virtual Index prepare_preconditioner(Index last_products) = 0;
  virtual void precondition(Values residual, std::span<double> out) = 0;

  // Whether precondition() costs far more than a new gradient and a line search. Nonlinear
  // conjugate gradients then need fewer calls of it than Newton's method, which restarts at each
  // step.
  virtual bool has_costly_preconditioner() const { return false; }

  // A line search: aim() sets the direction, and along() evaluates at a step length.
  virtual void aim(Values direction) = 0;
  virtual LinePoint along(double length) = 0;
  // Whether aim() costs about as much as evaluate(), and does not make that any cheaper.
  virtual bool has_costly_line() const { return false; }

  // An upper bound on value - minimum, or NaN if there is no dual. If a cheap estimate of the gap
  // exceeds `of_interest`, that estimate may be returned instead.
  virtual double duality_gap(double of_interest) = 0;
  // Puts right what duality_gap() found that rounding had done to the point. Returns whether that
  // changed it, which may happen only a few times.
  virtual bool repair(std::span<double> /*point*/) { return false; }
};

}  // namespace pylinclf
