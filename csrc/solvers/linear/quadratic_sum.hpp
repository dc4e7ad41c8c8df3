// A sum of squares that needs no pass over its rows, once it has formed its Hessian H. With L and g
// measured on the rows at an anchor a, and d = w - a,
//
//   loss(w) = L + g'd + d'H d / 2
//
// Where the terms of that would cancel too many digits, w becomes the anchor. So values and
// gradients are within a known factor of the rows' own accuracy, and serve for a certificate.
#pragma once

#include "../../losses/loss_sum.hpp"

namespace pylinclf {

// The square of this bounds the sum of the magnitudes of the terms of v'H v, given H's diagonal.
double size_of_terms(Values vector, Values diagonal);

class QuadraticSum : public LossSum {
 public:
  // The rows have one output. Rounding stays well under `tol` times the value.
  QuadraticSum(RowLossSum& rows, double tol);

  // The sum is then that of the rows, times this.
  void set_scale(double scale) { scale_ = scale; }

  PassCosts costs() const override { return rows_.costs(); }
  double evaluate(Values model, std::span<double> gradient) override;
  void hessian_product(Values vector, std::span<double> out) override;
  void hessian_diagonal(std::span<double> out) override;
  void add_hessian(std::span<double> upper) override;
  Vector hessian_on(Indices set) override;
  void aim(Values direction) override;
  LinePoint along(double length) override { return line_.at(length); }
  // These go to the rows. SquaresBound has no need of them.
  Vector class_flows() override;
  double dual_sums(Values factors, std::span<double> correlation) override;

 private:
  struct Point {
    Vector model, gradient;
    double value = 0;
  };

  const Vector& hessian();
  bool move_from_anchor();
  void add_product(double factor, Values vector, std::span<double> out) const;

  RowLossSum& rows_;
  const double most_cancellation_;
  double scale_ = 1;
  // All but the line are without the scale.
  Vector hessian_, diagonal_;  // empty until a solver asks for the matrix
  Point anchor_, at_;
  LinePoint line_;
};

}  // namespace pylinclf
