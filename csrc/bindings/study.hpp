#pragma once

#include "../plan/study_fit.hpp"
#include "common.hpp"

namespace pylinclf::bindings {

// A Study, as the arrays that it points into.
struct OwnedStudy {
  OwnedMatrix X;
  Integers set_starts, labels;
  Doubles values, counts, factors;
  Integers test_starts, tests;
  bool subtracts_mean, divides_by_deviation;

  // Calls work(study, team), and shapes its scores.
  Doubles scores(Index outputs, const Execution& execution, auto work) const {
    const Shape table{kAnySize, X.view.rows};
    const Study study{X.view,
                      view(set_starts, "set_starts"),
                      view(labels, "labels", table),
                      view(values, "values", table),
                      view(counts, "counts", table),
                      view(factors, "factors", table),
                      view(test_starts, "test_starts"),
                      view(tests, "tests"),
                      subtracts_mean,
                      divides_by_deviation};
    return to_array(run(execution, [&](Team& team) { return work(study, team); }),
                    {study.sets(), tests.size(), outputs});
  }
};

}  // namespace pylinclf::bindings
