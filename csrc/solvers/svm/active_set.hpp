// Shrinking: the variables of a BoxQp that SMO still works on, and the updates of their gradient.
//
// Variables at a bound that cannot be part of a violating pair are set aside, and their gradient is
// no longer updated. When they return, it is corrected for the change in beta since they left.
// The change of a variable that has itself left later is final. It is a debt, which can be paid at
// any time before then.
#pragma once

#include "../../gram/gram.hpp"
#include "survey.hpp"

namespace pylinclf {

class ActiveSet {
 public:
  ActiveSet(BoxQp& qp, Gram& gram) : qp_(qp), gram_(gram), rows_(index_range(0, qp.size())) {}

  Indices rows() const { return rows_; }
  bool is_shrunk() const { return !departures_.empty(); }

  // gradient[rows] -= K[rows, cols] @ change
  void update_gradient(Indices rows, Indices cols, Values change, Precision precision);

  // Sets aside the rows that cannot be part of a violating pair, if they are worth the trouble.
  // Returns whether any left.
  bool shrink(const Survey& survey);
  // Brings back all rows.
  void restore(Precision precision);
  // The same, for a caller that computes the whole gradient itself.
  void restore_rows();

  bool has_debts() const;
  // Computes about so many kernel values. It reads and writes no active variable.
  void pay_debts(double values, Precision precision);

 private:
  struct Departure {
    std::vector<Index> left, stayed;
    Vector beta_of_stayed;     // as the gradient of `left` has it
    std::vector<Index> debts;  // positions in `stayed`
  };

  void depart(Departure departure);
  void catch_up(Departure& departure, Indices positions, Precision precision);

  BoxQp& qp_;
  Gram& gram_;
  std::vector<Index> rows_;
  std::vector<Departure> departures_;
  Vector sums_;
};

}  // namespace pylinclf
