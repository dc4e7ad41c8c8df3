// A preconditioner for softmax, whose whole Hessian is too large to factor: one block for each
// class, from a sample of the rows. It captures how the features correlate, which is what makes
// conjugate gradients slow, and ignores how the classes do.
#pragma once

#include "../../losses/loss_sum.hpp"
#include "../cholesky.hpp"

namespace pylinclf {

class BlockPreconditioner {
 public:
  // How many Hessian products a factorisation takes as long as. Infinite where it does not apply.
  static double cost_in_products(const LossSum& data);

  // `diagonal` is that of the whole Hessian, with the penalty.
  bool factor(LossSum& data, double l2, Values diagonal, Team& team);
  void solve(ModelShape shape, std::span<double> vector, Team& team) const;

 private:
  std::vector<Cholesky> blocks_;
};

}  // namespace pylinclf
