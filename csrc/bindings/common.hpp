// What every binding needs: views of numpy arrays, and a call that runs without the GIL.
//
// Bindings check only what numpy knows and the core does not: dimensions, dtypes and alignment.
// They are compiled as one unit with little optimisation, so any loop over data belongs in the
// core.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cmath>

#include "../core/matrix.hpp"
#include "../core/report.hpp"
#include "../core/team.hpp"
#include "../losses/targets.hpp"
#include "gil.hpp"

namespace pylinclf::bindings {

using namespace py::literals;

// NPY_ARRAY_ALIGNED of numpy's C API, for which pybind11 has no public name.
constexpr int kAligned = 0x0100;

// An argument is converted, if need be, to an aligned C-ordered array.
template <class T>
using Array = py::array_t<T, py::array::c_style | kAligned>;
using Doubles = Array<double>;
using Integers = Array<Index>;

using Shape = std::vector<py::ssize_t>;
constexpr py::ssize_t kAnySize = -1;

// The values of an array that must have this shape. The default is a vector of any length.
template <class T>
std::span<const T> view(const Array<T>& array, const char* name, const Shape& shape = {kAnySize}) {
  const auto matches = [](py::ssize_t wanted, py::ssize_t size) {
    return wanted == kAnySize || wanted == size;
  };
  if (!std::ranges::equal(shape, std::span(array.shape(), array.ndim()), matches)) {
    reject(name, "has the wrong shape");
  }
  return {array.data(), static_cast<size_t>(array.size())};
}

inline Doubles to_array(Values values) { return Doubles(values.size(), values.data()); }

template <class T>
Array<T> copied(const std::vector<T>& values) {
  Array<T> array(values.size());
  std::ranges::copy(values, array.mutable_data());
  return array;
}

// An array that takes the values over, with no copy.
template <class T>
Array<T> to_array(std::vector<T>&& values, const Shape& shape) {
  auto* owned = new std::vector<T>(std::move(values));
  const py::capsule owner(owned, [](void* kept) { delete static_cast<std::vector<T>*>(kept); });
  return Array<T>(shape, owned->data(), owner);
}

// A regression's targets and epsilon.
using RealTargetArrays = std::optional<std::pair<Doubles, double>>;

inline LabelledRows labelled_rows(const Integers& labels, Index classes, const Doubles& costs,
                                  const RealTargetArrays& real = {}) {
  return {view(labels, "labels"), classes, view(costs, "C times the weights"),
          real ? RealTargets{view(real->first, "targets"), real->second} : RealTargets{}};
}

// A new array, with a span that stays usable while the GIL is released.
template <class T = double>
struct Output {
  // numpy's zeros are not touched until they are used.
  explicit Output(const Shape& shape)
      : array(call_python(py::module_::import("numpy").attr("zeros"), shape, py::dtype::of<T>())),
        values(array.mutable_data(), array.size()) {}
  Output(const Shape& shape, std::span<const T> start) : Output(shape) {
    std::ranges::copy(slice(start, 0, std::ssize(values)), values.begin());
  }

  Array<T> array;
  std::span<T> values;
};

// A Matrix, and the arrays that it points into.
struct OwnedMatrix {
  Matrix view;
  py::object owner;
};

Matrix dense_view(const py::array& array);
Matrix csr_view(const py::array& data, const py::array& indices, const py::array& indptr,
                Index cols, IndexOrder order);

// How a call may use the machine.
struct Execution {
  int threads;
  double max_seconds;
  py::object show_progress;
};

// Calls work(team) without the GIL. Ctrl-C raises out of it.
template <class Work>
auto run(const Execution& execution, Work work) {
  const WithoutGil released;
  Control control(execution.max_seconds, [&](double progress) {
    const WithGil acquired;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!execution.show_progress.is_none()) call_python(execution.show_progress, progress);
  });
  Team team(execution.threads, control);
  return work(team);
}

void bind_matrix(py::module_& module);
void bind_reports(py::module_& module);
void bind_gram(py::module_& module);
void bind_svm(py::module_& module);
void bind_design(py::module_& module);
void bind_linear(py::module_& module);
void bind_perceptrons(py::module_& module);
void bind_kernel_logistic(py::module_& module);
void bind_few_rows(py::module_& module);
void bind_distributed(py::module_& module);

}  // namespace pylinclf::bindings
