// A sum over rows that forms its Hessian again only when the last one has stopped being accurate.
//
// On tall data, a Hessian costs many passes over X, and along a path it changes slowly. Each
// evaluation tests the kept matrix on the step that led there: H step should be the change in the
// gradient. If it nearly is, a BFGS update makes it so. Otherwise the matrix is dropped. The
// solvers' line searches and certificates do not depend on its accuracy.
#pragma once

#include "../../losses/loss_sum.hpp"

namespace pylinclf {

class KeptHessianSum : public RowLossSum {
 public:
  using RowLossSum::RowLossSum;

  // Until this is called, or if a Hessian is cheap, it is a plain RowLossSum.
  void keep_hessian();
  // Tells it that all costs have grown by this factor.
  void scale_costs(double factor);

  double evaluate(Values model, std::span<double> gradient) override;
  void add_hessian(std::span<double> upper) override;

 private:
  void update(Values model, Values gradient);

  bool keeps_hessian_ = false;
  Vector hessian_;  // both triangles, or empty
  Vector last_model_, last_gradient_;
};

}  // namespace pylinclf
