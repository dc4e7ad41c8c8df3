// Leaving and re-entering the interpreter.
#pragma once

#include <pybind11/pybind11.h>

#include "shutdown.hpp"

namespace pylinclf::bindings {

namespace py = pybind11;

class WithoutGil {
 public:
  WithoutGil() { state_ = PyEval_SaveThread(); }
  ~WithoutGil() { acquire(); }
  WithoutGil(const WithoutGil&) = delete;

 private:
  friend class WithGil;
  static void acquire() { restore_thread_or_sleep(state_); }

  static inline thread_local PyThreadState* state_ = nullptr;
};

// For a callback, on the thread that is inside a WithoutGil.
class WithGil {
 public:
  WithGil() { WithoutGil::acquire(); }
  ~WithGil() { WithoutGil::state_ = PyEval_SaveThread(); }
  WithGil(const WithGil&) = delete;
};

inline py::object call_python_with(py::handle function, const py::tuple& arguments) {
  PyObject* result = call_or_sleep(function.ptr(), arguments.ptr());
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

template <class... Arguments>
py::object call_python(py::handle function, Arguments&&... arguments) {
  return call_python_with(function, py::make_tuple(std::forward<Arguments>(arguments)...));
}

}  // namespace pylinclf::bindings
