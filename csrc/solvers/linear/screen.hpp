// A copy of the columns whose weights are likely to be nonzero, to be solved as a problem of their
// own. Along a path it is kept for as long as it covers those, and the gradient at one solution
// chooses them for the next, as the strong rules do (Tibshirani et al., 2012).
#pragma once

#include "../../design/picked_columns.hpp"
#include "linear_solver.hpp"

namespace pylinclf {

class Screen {
 public:
  struct Part {
    Part(const RowLossSum& whole, Penalty whole_penalty, std::vector<Index> chosen, Team& team);

    const std::vector<Index> features;  // they rise
    const std::vector<FeaturePenalty> penalties;
    Buffer<double> dense_values;
    std::optional<PickedColumns> sparse_values;
    std::optional<Design> dense_rows;
    RowLossSum data;
    SharedRows rows;

   private:
    const Design& copy(const RowLossSum& whole, Team& team);
  };

  Screen(const RowLossSum& whole, Penalty penalty, Team& team)
      : whole_(whole), penalty_(penalty), team_(team) {}

  // Null if the likely features are too many to be worth a copy.
  Part* part_for(Values model, Values gradient);

  // Between a model of the whole and one of the last part.
  Vector reduce(Values model) const;
  void expand(Values reduced, std::span<double> model) const;

  void remember(Values gradient);
  // That gradient under the present costs. It is empty if they have grown too much for it to tell.
  Vector expected_gradient() const;

 private:
  std::vector<Index> likely_features(Values model, Values gradient, Index room) const;
  template <class Visitor>
  void for_each_weight(Visitor visit) const;

  const RowLossSum& whole_;
  const Penalty penalty_;
  Team& team_;
  std::optional<Part> part_;
  Vector last_gradient_;
  double last_costs_ = 0;
};

}  // namespace pylinclf
