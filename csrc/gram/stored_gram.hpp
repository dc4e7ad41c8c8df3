// The Gram of some rows, as a formula of a symmetric matrix that is stored for all rows. Folds can
// so share their dot products or distances, even if each has a gamma of its own.
#pragma once

#include "../simd/dispatch.hpp"
#include "gram.hpp"

namespace pylinclf {

class StoredGram : public Gram {
 public:
  StoredGram(const double* matrix, Index stride, Indices members, simd::Formula formula)
      : matrix_(matrix), stride_(stride), members_(members), formula_(formula) {}

  Index size() const override { return std::ssize(members_); }
  double cost() const override { return kGatherCost; }
  bool has_cheap_rows() const override { return true; }

  Vector diagonal(Indices rows) override {
    Vector values(round_up(std::ssize(rows), kLineValues<double>));
    std::ranges::transform(rows, values.begin(),
                           [&](Index i) { return matrix_[members_[i] * (stride_ + 1)]; });
    apply(values.data(), std::ssize(values));
    values.resize(rows.size());
    return values;
  }

  using Gram::block;
  void block(Indices rows, Indices cols, Lines<double> out) override {
    if (out.are_columns) std::swap(rows, cols);
    for (size_t i = 0; i < rows.size(); ++i) fill(members_[rows[i]], cols, out.lines[i]);
  }

  void product(Indices rows, Indices cols, Values coef, Index outputs, Accuracy accuracy,
               std::span<double> sums) override {
    if (outputs > 1) return Gram::product(rows, cols, coef, outputs, accuracy, sums);
    Vector line(rows.size());
    for (size_t j = 0; j < cols.size(); ++j) {
      fill(members_[cols[j]], rows, line.data());
      simd::add_scaled(coef[j], line, sums);
    }
  }

  // The values of any row of the matrix against these members.
  void fill(Index row, Indices cols, double* out) const {
    const double* const stored = matrix_ + row * stride_;
    for (size_t j = 0; j < cols.size(); ++j) out[j] = stored[members_[cols[j]]];
    const Index whole = cols.size() / kLineValues<double> * kLineValues<double>;
    double rest[kLineValues<double>] = {};
    std::copy(out + whole, out + cols.size(), rest);
    apply(out, whole);
    apply(rest, kLineValues<double>);
    std::copy_n(rest, cols.size() - whole, out + whole);
  }

 private:
  void apply(double* values, Index size) const {
    simd::ops().float64.apply_to_distances(formula_, {values, 1, size});
  }

  const double* const matrix_;
  const Index stride_;
  const Indices members_;
  const simd::Formula formula_;
};

}  // namespace pylinclf
