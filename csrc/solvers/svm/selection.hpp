// Chooses the working set for each round of the SVM solver.
//
// A global set has the worst KKT violators, and the free variables that most recently joined. That
// converges slowly once thousands of variables are free, because close neighbours outside the set
// undo most of its progress. Most rounds then use a local set instead: one violator and its nearest
// neighbours in feature space.
#pragma once

#include "../../gram/gram.hpp"
#include "survey.hpp"

namespace pylinclf {

// Up to this size the whole problem is one working set, in float64.
inline constexpr Index kSmallProblem = 320;
// Its float32 block just fits in the last-level cache.
inline constexpr Index kLargestSet = 2048;

class Selection {
 public:
  Selection(const BoxQp& qp, Gram& gram, const Survey& survey);

  void choose(Precision precision);
  // Forgets the members that are no longer among the surveyed rows.
  void drop_departed();

  // In ascending order.
  Indices members() const { return members_; }
  // A round should cut the violation to this share. Later rounds would undo any further progress.
  double reduction() const;
  Index rounds() const { return round_; }

 private:
  void adapt_size();
  void keep_newest_free(Index count);
  void add_neighbourhood(Precision precision);
  void add(Indices rows);

  const BoxQp& qp_;
  Gram& gram_;
  const Survey& survey_;
  std::vector<Index> members_;
  std::vector<char> is_member_;
  std::vector<Index> joined_in_round_;
  Index round_ = 0;
  Index size_;
  bool is_local_ = false;
};

}  // namespace pylinclf
