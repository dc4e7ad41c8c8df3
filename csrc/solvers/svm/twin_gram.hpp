// The Gram of a regression, in which each of n points has two variables, its twins i and i + n:
//
//   [K  K]
//   [K  K]
//
// Twins are merged before a call goes on, so a kernel value is computed and cached once.
#pragma once

#include "../../gram/gram.hpp"

namespace pylinclf {

class TwinGram : public GramWrapper {
 public:
  TwinGram(Gram& points, Control& control)
      : GramWrapper(points), points_(points.size()), control_(control) {}

  Index size() const override { return 2 * points_; }
  std::vector<RoundingBound> rounding_bounds(Indices rows) const override {
    return inner_.rounding_bounds(points_of(rows));
  }
  double most_left_out(Indices cols, Values coef, double negligible) const override {
    return inner_.most_left_out(points_of(cols), coef, negligible);
  }
  std::vector<Index> regions(Indices rows) const override {
    return inner_.regions(points_of(rows));
  }
  Vector diagonal(Indices rows) override { return inner_.diagonal(points_of(rows)); }
  void block(Indices rows, Indices cols, Lines<float> out) override { fill(rows, cols, out); }
  void block(Indices rows, Indices cols, Lines<double> out) override { fill(rows, cols, out); }
  void product(Indices rows, Indices cols, Values coef, Index outputs, Accuracy accuracy,
               std::span<double> sums) override;
  void symmetric_product(Indices variables, Values coef, Index outputs, Accuracy accuracy,
                         std::span<double> sums) override;
  RowFiller keep_columns(Indices, Index) override { return nullptr; }

 private:
  // The points of some variables. They are distinct and ascending if the variables are.
  struct Merged {
    std::vector<Index> points;
    std::vector<Index> places;  // of each variable's point

    Vector add_up(Values coef, Index outputs) const;
    void add_back(Values of_points, Index outputs, std::span<double> sums) const;
  };

  std::vector<Index> points_of(Indices variables) const;
  Merged merge(Indices variables) const;
  template <class T>
  void fill(Indices rows, Indices cols, Lines<T> out);

  const Index points_;
  Control& control_;
};

}  // namespace pylinclf
