// The two ends of a linear fit whose rows are spread over a cluster, in partitions.
//
// The client runs Newton's method, plain or proximal, and asks by name for each sum over the rows
// that it needs. A worker computes one partition's share of that sum. The caller supplies the
// transport.
#pragma once

#include <string>

#include "../../core/report.hpp"
#include "../../losses/penalty.hpp"

namespace pylinclf {

// Returns the total of partition_sums() over all partitions, for these arguments.
using SumOverPartitions =
    std::function<Vector(Values model, const char* name, const std::vector<Values>& arguments)>;

struct RemoteProblem {
  LossKind loss;
  Penalty penalty;
  ModelShape shape;
  PassCosts costs;
  double least_cost;  // the smallest positive cost of a row
  StopRule rule;
};

// `table` is [outputs][features + 1], as start and as result.
Report train_remote(const SumOverPartitions& total, const RemoteProblem& problem,
                    std::span<double> table, Team& team);

// It keeps nothing between calls, so any task can be run again on another worker.
Vector partition_sums(const Design& design, LossKind kind, Targets targets, bool has_intercept,
                      Values model, const std::string& name, const std::vector<Values>& arguments,
                      Team& team);

}  // namespace pylinclf
