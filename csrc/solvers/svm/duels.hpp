// A short cut through the votes of many classes. A class that wins all its own pairs, its duels,
// has the most votes, whatever happens in the other pairs. Most support vectors serve only a few
// pairs, so the duels of one class need few of the kernel values.
//
// A row's first favourite is the class whose support vectors have the nearest mean. If that loses a
// duel, the rival that beats it by most is tried next. These guesses change only the time.
#pragma once

#include "decision_errors.hpp"

namespace pylinclf {

// Sets the winner of each row for which a favourite wins all its duels by more than their errors,
// and leaves the others as they are. It tries only where that is cheaper than all the pairs.
void settle_by_duels(const Expression& expression, const CheapDecisions& decisions,
                     PairwiseModel model, std::span<Index> winners, Team& team);

}  // namespace pylinclf
