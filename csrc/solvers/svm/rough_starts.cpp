// Two ways for SMO to leave beta = 0. From there, most of its kernel values would go to rows that
// prove to be far from the margin, and to variables that enter the support only to leave it again.
#include "../../core/random.hpp"
#include "../../core/route.hpp"
#include "../../gram/clusters.hpp"
#include "smo.hpp"
#include "stall_watch.hpp"

namespace pylinclf {
namespace {

// Parts are solved to these violations. The other rows would undo any further progress.
constexpr double kRegionViolation = 0.25, kSampleViolation = 1;
// Each sample has this many times the rows of the last. The first has at least kLargestSet / 2.
constexpr double kSampleGrowth = 2.5;
// A row that a sample's model puts further beyond its margin than this is set aside.
constexpr double kSampleReach = 0.5;
// With more of a sample free, no rows can be spared, and all return at once.
constexpr double kDenseSupport = 0.5;

}  // namespace

// It leaves any rows that it has set aside as they are.
void Smo::solve_roughly(double violation, Monitor& monitor) {
  const double goal = std::max(violation, monitor.tol()) * options_.unit;
  double gap = survey_.take(active_.rows());
  selection_.drop_departed();
  for (StallWatch watch(active_.rows().size());
       gap > goal && !monitor.limit_reached() && gap > audit_.noise_floor(precision_);) {
    const bool has_stalled = watch.has_stalled(gap, take_round(gap, goal, monitor));
    gap = survey_.take(active_.rows());
    if (has_stalled) break;
  }
}

// Regions hardly interact but through the intercept. So they are first solved side by side, each as
// a problem of its own (after Hsieh, Si and Dhillon, 2014).
bool Smo::start_from_regions(Monitor& monitor) {
  const std::vector<Index> regions = gram_.regions(active_.rows());
  if (regions.empty() || !is_chosen("regions")) return false;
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
      smo.solve_roughly(kRegionViolation, own);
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
  return true;
}

// Solves ever larger samples. Each starts from the last, and only with the rows near its margin.
void Smo::start_from_samples(Monitor& monitor) {
  if (!options_.may_sample || qp_.size() < 2 * kLargestSet || !is_chosen("samples")) return;
  std::vector<Index> sample = index_range(0, qp_.size());
  Random random(0);
  std::vector<Index> sizes;
  while (sample.size() / kSampleGrowth >= kLargestSet / 2) {
    std::erase_if(sample, [&](Index) { return random.uniform() * kSampleGrowth >= 1; });
    active_.keep_only(sample, false);
    sizes.push_back(std::ssize(sample));
  }
  for (Index levels = std::ssize(sizes); levels-- > 0;) {
    solve_roughly(kSampleViolation, monitor);
    if (survey_.free_count() > kDenseSupport * sizes[levels]) levels = 0;
    const double intercept = survey_.violation(0).middle();
    audit_.note_update();
    active_.restore(precision_, levels);
    std::vector<Index> near(active_.rows().begin(), active_.rows().end());
    std::erase_if(near, [&](Index i) {
      return qp_.beta[i] == 0 && qp_.linear[i] * (intercept - qp_.gradient[i]) > kSampleReach;
    });
    if (near.size() < active_.rows().size()) active_.keep_only(near, true);
  }
  survey_.take(active_.rows());
  selection_.drop_departed();
}

}  // namespace pylinclf
