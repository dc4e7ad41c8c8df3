// The client's end of a linear fit whose rows are spread over a cluster, in partitions.
//
// The solvers are those that need only sums over the rows: Newton's method, plain or proximal, and
// the augmented Lagrangian. The caller supplies the transport.
#pragma once

#include "../../core/report.hpp"
#include "../../losses/penalty.hpp"
#include "remote_loss_sum.hpp"

namespace pylinclf {

// The transport throws this if time runs out in a pass. The best model so far is then the result.
struct PassAbandoned {};

// For a hinge or a tube, it sees the model after each round. If it finds the solution from there,
// it writes that over the model, and returns a lower bound on the objective.
using Shortcut = std::function<std::optional<double>(std::span<double> model)>;

struct RemoteProblem {
  LossKind loss;
  Targets stand_in;  // a few rows with about the same best intercepts as the real ones
  Penalty penalty;
  ModelShape shape;
  PassCosts costs;
  double least_cost;  // the smallest positive cost of a row
  StopRule rule;
  Shortcut shortcut = {};
};

// `table` is [outputs][features + 1], as start and as result.
Report train_remote(const SumOverPartitions& total, const RemoteProblem& problem,
                    std::span<double> table, Team& team);

}  // namespace pylinclf
