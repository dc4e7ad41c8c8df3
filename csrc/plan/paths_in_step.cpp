#include "paths_in_step.hpp"

#include <deque>

#include "../core/route.hpp"
#include "../design/sparse_gram.hpp"
#include "../simd/dispatch.hpp"
#include "../solvers/linear/l2_objective.hpp"
#include "../solvers/linear/loss_group.hpp"
#include "../solvers/linear/row_space_descent.hpp"

namespace pylinclf {
namespace {

constexpr char kName[] = "conjugate_gradients";
constexpr Index kWidth = SparseGram::kWidth;
// A product takes about as long as those of two problems alone.
constexpr Index kFewestInStep = 3;
// What max_iter counts, as in L-BFGS. After so many of those, a preconditioned solver takes over.
constexpr Index kProductsPerRound = 10, kMostRounds = 25;
// The certificate is tried when the estimated gap is this share of what tol allows.
constexpr double kAim = 0.8;

// One subproblem along its path.
struct Member {
  Member(const LinearProblem& whole, Index subproblem, LinearModel& result)
      : problem(whole),
        number(subproblem),
        model(result),
        loss(whole, subproblem, 1, 0),
        descent(*loss.losses[0], whole.has_intercept),
        received(whole.rows.costs.size()) {}

  Index slot(Index at_step) const { return at_step * problem.subproblems() + number; }
  std::span<double> table(Index at_step) const {
    const Index size = std::ssize(model.tables) / std::ssize(model.reports);
    return std::span(model.tables).subspan(slot(at_step) * size, size);
  }

  const LinearProblem& problem;
  const Index number;
  LinearModel& model;
  LossGroup loss;
  RowSpaceDescent descent;
  Index step = 0;  // the first that is not finished
  std::optional<Monitor> monitor;
  Vector sent, received;  // a vector, and its product with X X'
  bool is_moving = false;
};

// At most kWidth members.
class Group {
 public:
  Group(const SparseGram& gram, Index rows, Team& team) : gram_(gram), rows_(rows), team_(team) {}

  void train(std::vector<Member*> members) {
    members_ = std::move(members);
    for (Index step = 0; !members_.empty(); ++step) {
      for_each([&](Member& member, Index) { begin(member); });
      products_ = 0;
      // Where the first certificate fails, float32 may be to blame.
      solve<float>(step);
      solve<double>(step);
      std::erase_if(members_, [&](Member* member) {
        if (member->step == step || member->step == member->problem.steps()) return true;
        if (!team_.control().out_of_time()) return false;
        std::ranges::copy(member->table(step), member->table(step + 1).begin());
        return true;
      });
    }
  }

 private:
  template <class Visitor>
  void for_each(Visitor visit) const {
    team_.run(std::ssize(members_), kScalarCost * rows_ * members_.size(),
              [&](Index k) { visit(*members_[k], k); });
  }

  void begin(Member& member) const {
    member.loss.move_to(member.step);
    member.descent.follow_path();
    member.monitor.emplace(member.problem.rule, team_.control()).begin(kName);
  }

  template <class T>
  void solve(Index step) {
    const std::vector<Member*> all = members_;
    std::erase_if(members_, [&](Member* member) { return member->step > step; });
    for_each([&](Member& member, Index) {
      member.sent = member.descent.gradient();
      member.is_moving = true;
    });
    for (; std::ranges::any_of(members_, &Member::is_moving); ++products_) descend<T>();
    if (!members_.empty()) certify();
    members_ = all;
  }

  template <class T>
  void multiply(bool has_product, const SparseGram::Visitor<T>& visit = {}) {
    T* const vectors = std::get<Buffer<T>>(tiles_).reserve(2 * rows_ * kWidth);
    T* const products = has_product ? vectors + rows_ * kWidth : nullptr;
    const auto for_each_cell = [&](auto copy) {
      team_.run_ranges(rows_, kLightTaskRows, kStreamingCost * rows_ * kWidth,
                       [&](Index begin, Index end) {
                         for (size_t k = 0; k < members_.size(); ++k) {
                           for (Index row = begin; row < end; ++row)
                             copy(*members_[k], row, row * kWidth + k);
                         }
                       });
    };
    std::fill_n(vectors, rows_ * kWidth, 0);
    for_each_cell([&](Member& member, Index row, Index at) { vectors[at] = member.sent[row]; });
    gram_.multiply(vectors, products, visit);
    if (has_product)
      for_each_cell(
          [&](Member& member, Index row, Index at) { member.received[row] = products[at]; });
  }

  template <class T>
  void descend() {
    multiply<T>(true);
    for_each([&](Member& member, Index) {
      if (!member.is_moving) return;
      Monitor& monitor = *member.monitor;
      const double value = member.descent.value(),
                   gap = simd::dot(member.sent, member.received) / 2;
      member.is_moving = gap > kAim * monitor.tol() * value && std::isfinite(gap) &&
                         products_ < kMostRounds * kProductsPerRound &&
                         !team_.control().out_of_time();
      if (member.is_moving && products_ % kProductsPerRound == 0) {
        monitor.record(value, std::min(gap / value, 1.0));
        member.is_moving = !monitor.limit_reached();
        monitor.count(member.is_moving);
      }
      if (!member.is_moving) return;
      member.descent.step(member.sent, member.received);
      member.sent = member.descent.gradient();
    });
  }

  // From the weights themselves, which also go into the tables. A member that is neither solved nor
  // at a limit stays at its step.
  void certify() {
    const size_t count = members_.size(), features = members_[0]->table(0).size() - 1;
    std::vector<std::span<double>> tables;
    for (Member* member : members_) {
      member->sent.assign(member->descent.combination().begin(),
                          member->descent.combination().end());
      tables.push_back(member->table(member->step));
    }
    multiply<double>(true, [&](Index feature, const double* sums) {
      for (size_t k = 0; k < count; ++k) tables[k][feature] = sums[k];
    });
    Vector duals(count);
    for_each([&](Member& member, Index k) {
      member.descent.refresh(member.received);
      tables[k].back() = member.descent.intercept();
      duals[k] = member.descent.dual_point(member.sent);
    });
    pulls_.resize(count * features);
    multiply<double>(false, [&](Index feature, const double* sums) {
      for (size_t k = 0; k < count; ++k) pulls_[k * features + feature] = sums[k];
    });
    for_each([&](Member& member, Index k) {
      const Values weights = tables[k].first(features);
      const std::span pull = std::span(pulls_).subspan(k * features, features);
      const double primal = member.descent.loss() + simd::dot(weights, weights) / 2;
      const double gap = gap_between(primal, std::max(duals[k] - simd::dot(pull, pull) / 2, 0.0));
      simd::add_scaled(1, weights, pull);
      if (!std::isfinite(gap)) return void(std::ranges::fill(tables[k], 0));
      Monitor& monitor = *member.monitor;
      const auto reason =
          is_closed(gap, primal, monitor.tol()) ? StopReason::kConverged : monitor.limit_reached();
      if (!reason) return;
      monitor.record(primal, gap / primal);
      member.model.reports[member.slot(member.step++)] =
          monitor.finish(*reason, primal, gap, simd::max_magnitude(pull));
    });
  }

  const SparseGram& gram_;
  const Index rows_;
  Team& team_;
  std::vector<Member*> members_;
  Index products_ = 0;                               // at this step
  std::tuple<Buffer<float>, Buffer<double>> tiles_;  // the vectors and the products: [row][member]
  Vector pulls_;                                     // [member][feature]: X' times the dual point
};

}  // namespace

bool prefers_paths_in_step(const Design& design, const LinearProblem& problem, Index count) {
  const LossTraits& loss = problem.traits();
  const Index bytes = design.entries() * (sizeof(double) + sizeof(Column));
  return design.is_sparse() && bytes <= kSpareCopyBytes && count > 1 && loss.is_smooth &&
         !loss.is_regression && problem.outputs() == 1 && problem.start.empty() &&
         is_chosen(kName, count * problem.subproblems() >= kFewestInStep &&
                              design.features() > std::max(design.rows(), kLargestHessian));
}

void train_paths_in_step(const Design& design, std::span<const LinearProblem> problems,
                         std::span<LinearModel> models, Team& team) {
  std::vector<std::pair<Index, Index>> all;  // the problem, and its subproblem
  for (Index p = 0; p < std::ssize(problems); ++p) {
    models[p].reports.resize(problems[p].steps() * problems[p].subproblems());
    for (Index k = 0; k < problems[p].subproblems(); ++k) all.emplace_back(p, k);
  }
  const SparseGram gram(design, team);
  const Index total = std::ssize(all), groups = ceil_div(total, kWidth);
  team.run(groups, kScalarCost * design.entries() * groups, [&](Index g) {
    if (g > 0 && team.control().out_of_time()) return;
    std::deque<Member> members;
    std::vector<Member*> listed;
    for (Index m = total * g / groups; m < total * (g + 1) / groups; ++m) {
      const auto [p, k] = all[m];
      listed.push_back(&members.emplace_back(problems[p], k, models[p]));
    }
    Group(gram, design.rows(), team).train(std::move(listed));
  });
  for (size_t p = 0; p < problems.size(); ++p) {
    std::vector<Report>& reports = models[p].reports;
    const Index finished = std::ranges::find(reports, "", &Report::route) - reports.begin();
    reports.resize(finished - finished % problems[p].subproblems());
  }
}

}  // namespace pylinclf
