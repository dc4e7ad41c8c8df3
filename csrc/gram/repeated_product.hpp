// Products with the whole of a symmetric K, for a solver that takes many. Only its upper triangle
// is computed, unless its values come from outside. As much as fits in `bytes` is kept, which never
// changes a result.
#pragma once

#include "clustered_gram.hpp"

namespace pylinclf {

class RepeatedProduct {
 public:
  // A rough product may be that of a matrix which is off by about `tolerable_error`, in the
  // spectral norm. That is an estimate: rough products may steer a solver, and never give its
  // verdict.
  RepeatedProduct(double tolerable_error, Index bytes)
      : tolerable_error_(tolerable_error), kept_{bytes} {}

  // Both return K @ coef, which are [row][output]. Every call must be given the same matrix.
  Vector rough(TiledGram& gram, Values coef, Index outputs, Team& team);
  Vector exact(TiledGram& gram, Values coef, Index outputs);

  // Whether the two differ. That is known after the first rough product.
  bool is_rough() const { return precision_ == Precision::kSingle || clusters_; }
  // From now on, they do not.
  void become_exact();

 private:
  void prepare(TiledGram& gram, Team& team);
  Vector by_triangle(TiledGram& gram, Values coef, Index outputs, Precision precision);

  double tolerable_error_;
  KeptTiles kept_;
  std::optional<Precision> precision_;  // of rough products and of the kept tiles
  std::optional<Clusters> clusters_;
};

}  // namespace pylinclf
