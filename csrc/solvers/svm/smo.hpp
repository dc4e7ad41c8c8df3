// Two-level sequential minimal optimisation of a BoxQp (see box_qp.hpp for the problem).
//
// Each round selects a working set, solves for it on its square block of K, and then updates the
// gradient with one Gram product. Kernel values are float32 for as long as that is accurate enough;
// beta and the gradient are float64.
#pragma once

#include "core/report.hpp"
#include "solvers/svm/active_set.hpp"
#include "solvers/svm/gradient_audit.hpp"
#include "solvers/svm/selection.hpp"
#include "solvers/svm/working_set.hpp"

namespace pylinclf {

// Memory that outlives one problem, so that the next does not fault it in again.
struct SmoScratch {
  WorkingSet<float> single_set;
  WorkingSet<double> double_set;
};

struct SmoOptions {
  bool shrinking = true;
  // The problem counts as unbounded once sqrt(beta' K beta) < this * linear' beta.
  double unbounded_ratio = 0;
};

class Smo {
 public:
  // The most memory that a working set takes.
  static Index block_bytes(Index size);

  // Starts from qp.beta, which must be feasible.
  Smo(BoxQp& qp, Gram& gram, SmoOptions options, SmoScratch& scratch, Team& team);

  StopReason solve(Monitor& monitor);

  // Multiplies the bounds and beta by `factor`: a good start for them, at no kernel cost.
  void scale_bounds(double factor);

  // These describe the state in which solve() stopped.
  double objective() const;
  Violation violation() { return survey_.take(active_.rows()); }
  double gradient_error(Index row) const { return audit_.error(row); }

 private:
  std::optional<StopReason> verdict(double tol);
  void refine_gradient(double tol);
  void leave_single_precision();
  void take_stock();
  bool is_unbounded() const;
  void choose_precision();
  template <class T>
  Index improve(WorkingSet<T>& set, double target, Monitor& monitor);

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
};

}  // namespace pylinclf
