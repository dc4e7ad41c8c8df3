#pragma once

#include "bindings/common.hpp"
#include "gram/tiled_gram.hpp"

namespace pylinclf::bindings {

// An Expression, and the Python objects that it refers to.
struct OwnedExpression : Expression {
  using Expression::Expression;
  std::deque<py::object> owners;

  void require_square() const { require(rows() == cols(), "the kernel matrix must be square"); }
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
