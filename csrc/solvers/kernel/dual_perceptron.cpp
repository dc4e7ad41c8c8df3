#include "dual_perceptron.hpp"

#include "../../gram/cached_gram.hpp"
#include "../../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// The perceptron rule is sequential, but a Gram is fast only on blocks. So rows are visited in
// batches, whose scores are kept current from the batch's own square block. The scores of all other
// rows are updated once enough mistakes are pending.
constexpr Index kBatchRows = 32;
constexpr Index kPendingMistakes = 64;
// To estimate a visit's time: its fixed part, in multiply-adds, and how often it is a mistake.
constexpr double kVisitOverhead = 2000, kTypicalMistakeRate = 0.125;

// One problem's part of a DualPerceptronState.
struct ProblemState {
  std::span<double> coef, lag;
  std::span<Index> mistakes;
  Index& visits;
};

class DualPerceptron {
 public:
  DualPerceptron(Gram& gram, Targets targets, bool has_intercept, ProblemState state)
      : gram_(gram),
        targets_(targets),
        has_intercept_(has_intercept),
        state_(state),
        all_rows_(index_range(0, std::ssize(state.coef))),
        scores_(state.coef.size()),
        square_(kBatchRows * kBatchRows) {
    for (const Index row : all_rows_) {
      if (state.coef[row] != 0) postpone(row, state.coef[row]);
    }
  }

  PassResult pass(Indices order) {
    PassResult result;
    for (Index first = 0; first < std::ssize(order); first += kBatchRows) {
      if (first == 0 || std::ssize(pending_) >= kPendingMistakes) apply_pending();
      judge_batch(slice(order, first, kBatchRows), result);
    }
    return result;
  }

 private:
  void postpone(Index row, double step) {
    pending_.push_back(row);
    pending_steps_.push_back(step);
    if (has_intercept_) intercept_ += step;
  }

  void apply_pending() {
    gram_.product(all_rows_, pending_, pending_steps_, 1, Precision::kDouble, scores_);
    pending_.clear();
    pending_steps_.clear();
  }

  void judge_batch(Indices batch, PassResult& result) {
    Vector scores = gather(scores_, batch);
    if (!pending_.empty())
      gram_.product(batch, pending_, pending_steps_, 1, Precision::kDouble, scores);
    std::vector<double*> lines;
    for (Index k = 0; k < std::ssize(batch); ++k, ++state_.visits) {
      const Index row = batch[k];
      if (!result.judge(targets_.sign(row) * (scores[k] + intercept_))) continue;
      if (lines.empty()) {
        lines = line_starts(square_.data(), batch.size(), kBatchRows);
        gram_.block(batch.subspan(k), batch, Lines<double>{std::span(lines).subspan(k)});
      }
      const double step = targets_.sign(row) * targets_.costs[row];
      simd::add_scaled(step, {lines[k], batch.size()}, scores);
      postpone(row, step);
      state_.coef[row] += step;
      state_.lag[row] += step * state_.visits;
      ++state_.mistakes[row];
    }
  }

  Gram& gram_;
  const Targets targets_;
  const bool has_intercept_;
  const ProblemState state_;
  const std::vector<Index> all_rows_;
  Vector scores_;  // without the pending mistakes and the intercept
  double intercept_ = 0;
  std::vector<Index> pending_;
  Vector pending_steps_;
  Vector square_;
};

Report train_one(Gram& gram, Targets targets, const PerceptronOptions& options, ProblemState state,
                 Control& control) {
  DualPerceptron perceptron(gram, targets, options.has_intercept, state);
  const double row_cost =
      kVisitOverhead + gram.cost() * (kPendingMistakes + kTypicalMistakeRate * state.coef.size());
  return run_passes(targets, options, row_cost, control,
                    [&](Indices order) { return perceptron.pass(order); });
}

}  // namespace

std::vector<Report> train_dual_perceptron(Gram& gram, LabelledRows rows,
                                          const PerceptronOptions& options,
                                          DualPerceptronState state, Index cache_bytes,
                                          Team& team) {
  const Index count = output_count(rows.classes), size = gram.size();
  rows.check(size);
  require_size(state.visits, count, "visits");
  require_indices(state.visits, kMostVisits, "visits");
  require_finite(state.coef, count * size, "dual_coef_");
  require_size(state.lags, count * size, "the running average");
  require_size(state.mistakes, count * size, "mistakes");

  // The problems run one by one and share the cache, since they make mistakes on the same rows.
  Buffer<std::byte> memory;
  const auto cached = make_cached_gram(gram, cache_bytes, memory, team);
  team.control().expect_subproblems(count);
  std::vector<Report> reports(count);
  for (Index k = 0; k < count; ++k) {
    const ProblemState own{state.coef.subspan(k * size, size), state.lags.subspan(k * size, size),
                           state.mistakes.subspan(k * size, size), state.visits[k]};
    reports[k] = train_one(*cached, rows.targets(k), options, own, team.control());
  }
  return reports;
}

}  // namespace pylinclf
