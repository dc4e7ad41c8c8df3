// A block Jacobi preconditioner for softmax, for when the whole Hessian is too large to factor. It
// has one block for each class, estimated from a sample of the rows. It captures correlations
// between features, which are what slows conjugate gradients, and ignores those between classes.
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
