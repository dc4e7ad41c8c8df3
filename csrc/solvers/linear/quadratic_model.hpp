// The loss's Hessian H at the current point, on a working set, one coordinate at a time. The
// coordinates below are positions in that set.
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

  // A row of H, or nothing if H is not stored.
  virtual Values row(Index) const { return {}; }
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

// The first `size` rows and columns of a matrix, from its upper triangle.
std::unique_ptr<QuadraticModel> make_stored_model(Values upper, Index side, Index size);

// For few features: a part of the whole Hessian.
std::unique_ptr<QuadraticModel> make_dense_model(LossSum& data, Indices set);

// For many, and one output: the step's effect on each row's score.
std::unique_ptr<QuadraticModel> make_column_model(const RowLossSum& data, const Columns& columns,
                                                  Indices set);

// The same if they are correlated: the Hessian of the set alone, which must rise.
std::unique_ptr<QuadraticModel> make_restricted_model(const RowLossSum& data,
                                                      const Columns& columns, Indices set,
                                                      Team& team);

}  // namespace pylinclf
