#include "common.hpp"

namespace pylinclf::bindings {
namespace {

const char* reason_name(const Report& report) {
  constexpr const char* kNames[] = {"converged", "max_iter", "max_time", "stalled", "unbounded"};
  return kNames[static_cast<int>(report.reason)];
}

// Rows of (iteration, objective, criterion).
Doubles history_array(const Report& report) {
  Doubles array({std::ssize(report.history), py::ssize_t{3}});
  double* out = array.mutable_data();
  for (const Checkpoint& checkpoint : report.history) {
    *out++ = checkpoint.iteration;
    *out++ = checkpoint.objective;
    *out++ = checkpoint.criterion;
  }
  return array;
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
      .def_property_readonly("stop_reason", reason_name)
      .def_readonly("iterations", &Report::iterations)
      .def_readonly("objective", &Report::objective)
      .def_readonly("duality_gap", &Report::duality_gap)
      .def_readonly("kkt_violation", &Report::kkt_violation)
      .def_property_readonly("history", history_array);
}

}  // namespace pylinclf::bindings
