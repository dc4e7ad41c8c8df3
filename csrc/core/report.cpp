#include "report.hpp"

#include <algorithm>
#include <cmath>

namespace pylinclf {
namespace {

constexpr Index kHistoryLength = 128;

template <class Visitor>
void for_each_solver(std::string_view route, Visitor visit) {
  for (size_t first = 0, end; first < route.size(); first = end + 1) {
    end = std::min(route.find('+', first), route.size());
    visit(route.substr(first, end - first));
  }
}

}  // namespace

void Report::add_to_route(std::string_view solver) {
  bool is_there = false;
  for_each_solver(route, [&](std::string_view each) { is_there |= each == solver; });
  if (!is_there) route.append(route.empty() ? "" : "+").append(solver);
}

void Report::rescale(double factor) {
  objective *= factor;
  duality_gap *= factor;
  kkt_violation *= factor;
  for (Checkpoint& checkpoint : history) checkpoint.objective *= factor;
}

Report merged(std::span<const Report> reports) {
  Report all{.objective = 0, .duality_gap = 0};
  for (const Report& each : reports) {
    all.reason = std::max(all.reason, each.reason);
    all.iterations = std::max(all.iterations, each.iterations);
    all.objective += each.objective;
    all.duality_gap += each.duality_gap;
    all.kkt_violation = std::fmax(all.kkt_violation, each.kkt_violation);
    for_each_solver(each.route, [&](std::string_view solver) { all.add_to_route(solver); });
  }
  // A subproblem that measures none leaves the worst case unknown.
  if (std::ranges::any_of(reports, [](const Report& r) { return std::isnan(r.kkt_violation); }))
    all.kkt_violation = kNaN;
  return all;
}

Index Monitor::iterations_left() const {
  if (rule_.max_iter < 0) return std::numeric_limits<Index>::max();
  return std::max<Index>(rule_.max_iter - report_.iterations, 0);
}

void Monitor::restart() {
  report_ = {};
  latest_.reset();
}

Monitor Monitor::for_part(double tol, Index max_iter) const {
  Monitor part({tol, max_iter}, control_);
  part.progress_ = 1;
  return part;
}

void Monitor::record(double objective, double criterion) {
  auto& history = report_.history;
  if (latest_ && records_++ % record_spacing_ == 0) history.push_back(*latest_);
  latest_ = {report_.iterations, objective, criterion};
  if (std::ssize(history) == kHistoryLength) {
    for (Index i = 0; i < kHistoryLength / 2; ++i) history[i] = history[2 * i];
    history.resize(kHistoryLength / 2);
    record_spacing_ *= 2;
  }

  // The criterion falls about geometrically, so progress is measured on a logarithmic scale.
  if (!std::isfinite(first_criterion_)) first_criterion_ = criterion;
  if (rule_.tol > 0 && criterion > rule_.tol && criterion < first_criterion_) {
    show_progress(std::log(first_criterion_ / criterion) / std::log(first_criterion_ / rule_.tol));
  }
}

std::optional<StopReason> Monitor::limit_reached() {
  control_.poll();
  if (iterations_left() == 0) return StopReason::kMaxIter;
  if (control_.out_of_time()) return StopReason::kMaxTime;
  return std::nullopt;
}

Report Monitor::finish(StopReason reason, double objective, double duality_gap,
                       double kkt_violation) {
  if (latest_) report_.history.push_back(*latest_);
  show_progress(1);
  report_.reason = reason;
  report_.objective = objective;
  report_.duality_gap = duality_gap;
  report_.kkt_violation = kkt_violation;
  return std::move(report_);
}

void Monitor::show_progress(double share) {
  if (!(share > progress_)) return;
  control_.advance(share - progress_);
  progress_ = share;
}

}  // namespace pylinclf
