// Sequential minimal optimisation (SMO; Platt, 1998) inside a decomposition method, for the problem
// in box_qp.hpp.
//
// Each round selects a working set of up to a few thousand variables, runs SMO on its square block
// of K, and then updates the gradient with one Gram product. Kernel values are float32 for as long
// as that is accurate enough, while beta and the gradient are float64. Convergence is declared only
// if it holds within the error bounds of gradient_audit.hpp.
#pragma once

#include "../../core/report.hpp"
#include "active_set.hpp"
#include "gradient_audit.hpp"
#include "selection.hpp"
#include "working_set.hpp"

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
  double violation() const { return violation_; }
  const GradientAudit& audit() const { return audit_; }

 private:
  StopReason iterate(Monitor& monitor);
  void audit_all_rows();
  double certify(double tol);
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
  double violation_ = 0;
};

}  // namespace pylinclf
