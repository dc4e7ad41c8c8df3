// The loss's Hessian H at the current point, one coordinate at a time.
#pragma once

#include "../../losses/loss_sum.hpp"

namespace pylinclf {

// Keeps track of H d while a step d is built up.
class QuadraticModel {
 public:
  virtual ~QuadraticModel() = default;

  virtual double curvature(Index coordinate) const = 0;  // H[j, j]
  virtual double bend(Index coordinate) const = 0;       // (H d)[j]
  virtual void move(Index coordinate, double change) = 0;
  virtual void clear() = 0;  // d = 0

  // The most that a unit step moves a score, if that is known.
  virtual double reach(Index) const { return 0; }
  // The time of one call, in dense multiply-adds.
  virtual double cost(Index coordinate) const = 0;
};

// X by columns, with a last column of ones. It is used only for the Hessian. The gradient comes
// from X itself, so float32 halves the memory and does not change the optimum.
class Columns {
 public:
  Columns(const Design& design, Team& team);
  Row<float> operator[](Index feature) const;

 private:
  const bool is_sparse_;
  std::vector<Index> starts_;
  Buffer<float> values_;
  Buffer<Column> rows_;
};

// For few features: H itself.
std::unique_ptr<QuadraticModel> make_dense_model(LossSum& data);

// For many: the step's effect on each row's scores.
std::unique_ptr<QuadraticModel> make_column_model(const RowLossSum& data, const Columns& columns);

}  // namespace pylinclf
