// Compiled without exceptions, so that the thread stops before the unwinder meets a C++ handler.
// A wheel brings its own C++ run-time library, whose handlers crash under the system's unwinder.
#include "shutdown.hpp"

#ifndef _WIN32
#include <pthread.h>
#include <unistd.h>
#endif

namespace pylinclf::bindings {
namespace {

template <class Call>
void sleep_if_ended(Call call) {
#ifdef _WIN32
  call();  // Windows ends a thread without unwinding it.
#else
  const auto sleep_for_ever = [](void*) {
    for (;;) pause();
  };
  pthread_cleanup_push(+sleep_for_ever, nullptr);
  call();
  pthread_cleanup_pop(0);
#endif
}

}  // namespace

void restore_thread_or_sleep(PyThreadState* state) {
  sleep_if_ended([&] { PyEval_RestoreThread(state); });
}

PyObject* call_or_sleep(PyObject* function, PyObject* arguments) {
  PyObject* result = nullptr;
  sleep_if_ended([&] { result = PyObject_CallObject(function, arguments); });
  return result;
}

}  // namespace pylinclf::bindings
