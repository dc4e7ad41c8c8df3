// Sequential minimal optimisation (SMO; Platt, 1998) inside a decomposition method, for the problem
// in box_qp.hpp.
//
// Each round selects a working set of up to a few thousand variables, runs SMO on its square block
// of K, and then updates the gradient with one Gram product. Kernel values are float32 for as long
// as that is accurate enough, while beta and the gradient are float64. Convergence is declared only
// if it holds within the error bounds of gradient_audit.hpp.
//
// The deadline may cut a Gram product short. beta is then still feasible, but the gradient is lost,
// and with it the bounds on the gap and the violation.
#pragma once

#include "../../core/report.hpp"
#include "active_set.hpp"
#include "gradient_audit.hpp"
#include "selection.hpp"
#include "working_set.hpp"

namespace pylinclf {

// Memory that outlives one problem, so that the next does not fault it in again.
struct SmoScratch {
  std::array<WorkingSet<float>, 2> single_sets;
  std::array<WorkingSet<double>, 2> double_sets;
};

struct SmoOptions {
  bool shrinking = true;
  // The problem counts as unbounded once ||w|| < this * (linear' beta + the groups' |sums|). For a
  // classifier the latter is sum(|beta|), so its margin is gone.
  double unbounded_ratio = 0;
  // The size of the decision values. If that is under 1, the violation must be within tol times it.
  double unit = 1;
  // With no linear term, the margin is a variable, and is the unit if it is the larger.
  bool has_free_margin = false;
  // Whether scale_bounds() will follow, which makes exact gradients worth keeping.
  bool is_path = false;
};

// The `unbounded_ratio` at which a margin is under 1e-6 of the data's radius in feature space.
double thinnest_margin(Gram& gram);

class Smo {
 public:
  // The most memory that a working set takes.
  static Index block_bytes(Index size);

  // Starts from qp.beta, which must be feasible.
  Smo(BoxQp& qp, Gram& gram, SmoOptions options, SmoScratch& scratch, Team& team);

  // `tol` is in the unit that the options give, or in `largest_unit` if that is less.
  StopReason solve(Monitor& monitor, double largest_unit = 1);

  // The next step of a path: multiplies the bounds by `factor`, and moves beta to a good start.
  void scale_bounds(double factor, double tol);

  // These describe the state in which solve() stopped.
  double objective() const;
  double violation() const { return violation_; }
  double squared_norm() const;  // beta' K beta
  PerGroup<double> multipliers() const { return multipliers_; }
  const GradientAudit& audit() const { return audit_; }
  // Its duality gap is that of the model with these multipliers.
  Report report(Monitor& monitor, StopReason reason, PerGroup<double> multipliers) const;

 private:
  template <class Work>
  bool keeps_gradient(Work work);
  void compute_gradient(bool may_be_rough = false);
  void start(Monitor& monitor);
  StopReason solve_from_gradient(Monitor& monitor, double largest_unit);
  StopReason solve_in_unit(Monitor& monitor);
  // These two are in regions.cpp.
  void start_from_regions(Monitor& monitor);
  void solve_roughly(Monitor& monitor);
  StopReason iterate(Monitor& monitor);
  Index take_round(double gap, double goal, Monitor& monitor);
  double unit_for(double margin) const;
  double least_margin() const;
  void audit_all_rows();
  bool is_refresh_due(double tol) const;
  void refresh(double tol);
  bool certify(double relative_tol);
  bool is_unbounded() const;
  void choose_precision();
  template <class T>
  Index improve(std::array<WorkingSet<T>, 2>& sets, double target, Monitor& monitor);

  BoxQp& qp_;
  Gram& gram_;
  const SmoOptions options_;
  SmoScratch& scratch_;
  Team& team_;
  ActiveSet active_;
  Survey survey_;
  GradientAudit audit_;
  Selection selection_;
  Precision precision_ = Precision::kDouble;
  double objective_ = 0;
  double violation_ = 0;
  Index steps_ = 0, last_steps_ = 0, steps_at_refresh_ = 0;
  double steps_cost_ = 0;  // since the last refresh, in multiply-adds
  bool has_started_ = false, has_refreshed_ = false;
  bool has_lost_gradient_ = false;
  Vector last_solution_;  // on a path: beta before the last scaling, and that scaling
  double last_factor_ = 1;
  double unit_ = 1, largest_unit_ = 1;
  PerGroup<double> multipliers_{};
};

}  // namespace pylinclf
