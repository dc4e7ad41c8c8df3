// Leaving and re-entering the interpreter, also while it shuts down.
//
// Before 3.14, Python ends a daemon thread that asks for the GIL during shutdown by unwinding its
// stack. That would run our destructors without the GIL, and abort in the first one that may not
// throw. Such a thread sleeps instead, until the process exits, as it does from 3.14 on.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

namespace pylinclf::bindings {

namespace py = pybind11;

// `call` is a function of Python's C interface, so nothing else can unwind out of it.
template <class Call>
auto sleep_if_ended(Call call) noexcept {
  try {
    return call();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

class WithoutGil {
 public:
  WithoutGil() { state_ = PyEval_SaveThread(); }
  ~WithoutGil() { acquire(); }
  WithoutGil(const WithoutGil&) = delete;

 private:
  friend class WithGil;
  static void acquire() {
    sleep_if_ended([] { PyEval_RestoreThread(state_); });
  }

  static inline thread_local PyThreadState* state_ = nullptr;
};

// For a callback, on the thread that is inside a WithoutGil.
class WithGil {
 public:
  WithGil() { WithoutGil::acquire(); }
  ~WithGil() { WithoutGil::state_ = PyEval_SaveThread(); }
  WithGil(const WithGil&) = delete;
};

// Python code gives up the GIL now and then, and so can be ended too.
inline py::object call_python_with(py::handle function, const py::tuple& arguments) {
  PyObject* result =
      sleep_if_ended([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

template <class... Arguments>
py::object call_python(py::handle function, Arguments&&... arguments) {
  return call_python_with(function, py::make_tuple(std::forward<Arguments>(arguments)...));
}

}  // namespace pylinclf::bindings
