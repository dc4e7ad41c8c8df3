#include "common.hpp"

namespace pylinclf::bindings {
namespace {

constexpr std::string_view kReasons[] = {"converged", "max_iter", "stalled", "max_time",
                                         "unbounded"};
constexpr Index kSubproblemsInHistory = 64;

std::string_view reason_name(const Report& report) { return kReasons[int(report.reason)]; }

// For the solvers that are Python. `history` has rows of (iteration, objective, criterion).
Report make_report(std::string route, std::string_view reason, Index iterations, double objective,
                   const Doubles& history, double duality_gap, double kkt_violation) {
  const auto* found = std::ranges::find(kReasons, reason);
  require(found != std::end(kReasons), "there is no such stop reason");
  Report report{StopReason(found - kReasons), iterations, objective, duality_gap, kkt_violation};
  const Values rows = view(history, "history", {kAnySize, 3});
  for (size_t k = 0; k < rows.size(); k += 3)
    report.history.push_back({Index(rows[k]), rows[k + 1], rows[k + 2]});
  report.route = std::move(route);
  return report;
}

// The fields of a FitReport, in order.
py::tuple summarise(const std::vector<Report>& reports) {
  std::vector<Index> subproblems, iterations;
  Vector objectives, criteria;
  for (Index k = 0; k < std::min(std::ssize(reports), kSubproblemsInHistory); ++k) {
    for (const auto [iteration, objective, criterion] : reports[k].history) {
      subproblems.push_back(k);
      iterations.push_back(iteration);
      objectives.push_back(objective);
      criteria.push_back(criterion);
    }
  }
  const auto if_known = [](double x) { return std::isnan(x) ? std::optional<double>() : x; };
  const Report all = merged(reports);
  const py::dict history("subproblem"_a = copied(subproblems), "iteration"_a = copied(iterations),
                         "objective"_a = copied(objectives), "criterion"_a = copied(criteria));
  return py::make_tuple(all.reason == StopReason::kConverged, reason_name(all), all.objective,
                        if_known(all.duality_gap), if_known(all.kkt_violation), history,
                        all.route.empty() ? "none" : all.route);
}

}  // namespace

void bind_reports(py::module_& module) {
  py::class_<StopRule>(module, "StopRule")
      .def(py::init([](double tol, Index max_iter) {
             require(!(tol < 0), "tol must not be negative");
             return StopRule{tol, max_iter};
           }),
           "tol"_a, "max_iter"_a = -1);

  py::class_<Report>(module, "Report")
      .def(py::init(&make_report), "route"_a, "stop_reason"_a, "iterations"_a, "objective"_a,
           "history"_a, "duality_gap"_a = kNaN, "kkt_violation"_a = kNaN)
      .def_property_readonly("stop_reason", reason_name)
      .def_readonly("iterations", &Report::iterations)
      .def_readonly("objective", &Report::objective)
      .def_readonly("duality_gap", &Report::duality_gap)
      .def_readonly("kkt_violation", &Report::kkt_violation)
      .def("after",
           [](Report report, const std::string& step) {
             report.route = report.route.empty() ? step : step + "+" + report.route;
             return report;
           })
      .def("rescaled", [](Report report, double factor) { return report.rescale(factor), report; });
  module.def("summarise", summarise, "reports"_a);
}

}  // namespace pylinclf::bindings
