// Giving up the GIL, and getting it back.
#pragma once

#include <Python.h>

#include "core/float_mode.h"

namespace planish::bindings {

// Before 3.14, Python ends a daemon thread that wants the GIL during exit by unwinding its stack,
// and that aborts the process at the first noexcept frame. This stops such a thread for good.
void call_or_park(void (*function)(const void*), const void* argument);

// For a call of Python's C API that may take the GIL. `work` must not throw.
template <class Work>
void call_or_park(const Work& work) {
  call_or_park([](const void* erased) { (*static_cast<const Work*>(erased))(); }, &work);
}

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ~ReleasedGil() {
    call_or_park([this] { PyEval_RestoreThread(state_); });
  }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

template <class Work>
auto without_gil(const Work& work) {
  const ReleasedGil released;
  const DefaultFloatMode mode;
  return work();
}

}  // namespace planish::bindings
