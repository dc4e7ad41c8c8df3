#include "../core/occupancy.hpp"
#include "../core/route.hpp"
#include "../simd/dispatch.hpp"
#include "common.hpp"

// threadpoolctl tells this library from others named _core by this symbol.
extern "C" PYBIND11_EXPORT void pylinclf_core_marker() {}

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {
  using namespace pylinclf;
  using namespace pylinclf::bindings;
  module.doc() = "The C++ core of pylinclf. It is private, and changes without notice.";

  std::vector<std::string> supported;
  for (const simd::Ops* table : simd::supported_ops()) supported.push_back(table->name);
  module.attr("supported_instruction_sets") = supported;
  module.attr("instruction_set") = simd::ops().name;
  module.attr("compiler") = PYLINCLF_COMPILER;

  py::register_exception<MagnitudeError>(module, "MagnitudeError", PyExc_ValueError);

  py::class_<Execution>(module, "Execution")
      .def(py::init([](int threads, double max_seconds, py::object show_progress) {
             require(threads >= 1, "the number of threads must be positive");
             require(max_seconds >= 0, "the time limit must not be negative");
             return Execution{threads, max_seconds, std::move(show_progress)};
           }),
           "threads"_a, "max_seconds"_a = kInfinity, "show_progress"_a = py::none())
      .def_readonly("threads", &Execution::threads);

  module.def("override_route", override_route, "name"_a, "is_taken"_a);
  module.def("lift_overrides", lift_overrides);
  module.def("is_chosen", is_chosen, "name"_a, "by_cost"_a = true);
  module.def("start_occupancy", start_occupancy);
  module.def("stop_occupancy", stop_occupancy);

  bind_matrix(module);
  bind_reports(module);
  bind_gram(module);
  bind_svm(module);
  bind_design(module);
  bind_linear(module);
  bind_perceptrons(module);
  bind_kernel_logistic(module);
  bind_few_rows(module);
  bind_distributed(module);
}
