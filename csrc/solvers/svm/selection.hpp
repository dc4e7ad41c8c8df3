// Chooses the working set for each round of the SVM solver.
//
// A global set has the worst KKT violators, and the free variables that most recently joined. That
// converges slowly once thousands of variables are free, because close neighbours outside the set
// undo most of its progress. Most rounds then use two local sets instead, each a violator and its
// nearest neighbours in feature space.
#pragma once

#include "../../gram/gram.hpp"
#include "survey.hpp"

namespace pylinclf {

// Up to this size the whole problem is one working set, in float64.
inline constexpr Index kSmallProblem = 320;
// Its float32 block just fits in the last-level cache.
inline constexpr Index kLargestSet = 2048;
inline constexpr Index kLocalSet = 768;

class Selection {
 public:
  Selection(const BoxQp& qp, Gram& gram, const Survey& survey);

  void choose(Precision precision);
  // Forgets the members that are no longer among the surveyed rows.
  void drop_departed();

  // They are in one part or two, each of which ascends, and can be solved beside the other.
  Indices members() const { return members_; }
  Index parts() const { return second_part_ ? 2 : 1; }
  Indices part(Index k) const {
    return k == 0 && second_part_ ? members().first(second_part_) : members().subspan(second_part_);
  }
  // A round should cut the violation to this share. Later rounds would undo any further progress.
  double reduction() const;
  Index rounds() const { return round_; }

 private:
  void adapt_size();
  void keep_newest_free(Index count);
  void add_local_set(Precision precision);
  void add(Indices rows);

  const BoxQp& qp_;
  Gram& gram_;
  const Survey& survey_;
  std::vector<Index> members_;
  std::vector<char> is_member_;
  std::vector<Index> joined_in_round_;
  Index round_ = 0;
  Index size_ = 0, second_part_ = 0;
  bool is_local_ = false, has_large_support_ = false;
};

}  // namespace pylinclf
