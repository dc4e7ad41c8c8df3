#pragma once

#include "../gram/tiled_gram.hpp"
#include "common.hpp"

namespace pylinclf::bindings {

// An Expression, and the Python objects that it refers to.
struct OwnedExpression : Expression {
  using Expression::Expression;
  std::deque<py::object> owners;
};

// Calls work(gram, team) without the GIL. A Python kernel need not be thread-safe, so it keeps the
// whole call on this thread.
template <class Work>
auto run_on_gram(const Expression& expression, Execution execution, Work work) {
  if (expression.root().traits.calls_python) execution.threads = 1;
  return run(execution, [&](Team& team) {
    TiledGram gram(expression, team);
    return work(gram, team);
  });
}

}  // namespace pylinclf::bindings
