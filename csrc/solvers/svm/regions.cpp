// Regions hardly interact but through the intercept. So a cold fit first solves them side by side,
// each as a problem of its own (after Hsieh, Si and Dhillon, 2014).
#include "../../core/route.hpp"
#include "../../gram/clusters.hpp"
#include "smo.hpp"
#include "stall_watch.hpp"

namespace pylinclf {
namespace {

// The other rows would undo any progress beyond this.
constexpr double kRegionViolation = 0.25;

}  // namespace

void Smo::solve_roughly(Monitor& monitor) {
  const double goal = std::max(kRegionViolation, monitor.tol()) * options_.unit;
  double gap = survey_.take(active_.rows());
  for (StallWatch watch(active_.rows().size());
       gap > goal && !monitor.limit_reached() && gap > audit_.noise_floor(precision_);) {
    const bool has_stalled = watch.has_stalled(gap, take_round(gap, goal, monitor));
    gap = survey_.take(active_.rows());
    if (has_stalled) break;
  }
}

void Smo::start_from_regions(Monitor& monitor) {
  const std::vector<Index> regions = gram_.regions(active_.rows());
  if (regions.empty() || !is_chosen("regions")) return;
  const Grouping grouping(regions, std::ranges::max(regions) + 1);
  std::vector<Index> order = index_range(0, std::ssize(grouping.starts) - 1);
  std::ranges::stable_sort(order, std::greater{},
                           [&](Index k) { return grouping.members(k).size(); });
  std::atomic<Index> steps = 0;
  Pool<SmoScratch> scratches;
  {
    const Control::Abandonable by_rounds(false);
    team_.run(std::ssize(order), gram_.product_cost(qp_.size(), qp_.size()), [&](Index k) {
      const Indices members = grouping.members(order[k]);
      BoxQp part{gather(qp_.linear, members), gather(qp_.lower, members),
                 gather(qp_.upper, members), Vector(members.size())};
      SubsetGram gram(gram_, members);
      const auto scratch = scratches.borrow();
      Smo smo(part, gram, options_, *scratch, team_);
      Monitor own =
          monitor.for_part(monitor.tol(), monitor.iterations_left() / qp_.size() * part.size());
      smo.solve_roughly(own);
      steps += smo.steps_;
      for (Index i = 0; i < part.size(); ++i) {
        qp_.beta[members[i]] = part.beta[i];
        qp_.gradient[members[i]] = part.gradient[i];  // it gives an intercept if time runs out
      }
    });
  }
  monitor.count(steps);
  steps_ += steps;
  objective_ = kNaN;
  compute_gradient(true);
}

}  // namespace pylinclf
