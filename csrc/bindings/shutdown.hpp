// Calls into Python that are safe while it shuts down.
//
// Before 3.14, Python ends a daemon thread that asks for the GIL during shutdown by unwinding its
// stack. That would run our destructors without the GIL, and abort in the first one that may not
// throw. In these calls such a thread sleeps until the process exits, as it does from 3.14 on.
#pragma once

#include <Python.h>

namespace pylinclf::bindings {

void restore_thread_or_sleep(PyThreadState* state);

// Python code gives up the GIL now and then, and so can be ended too.
PyObject* call_or_sleep(PyObject* function, PyObject* arguments);

}  // namespace pylinclf::bindings
