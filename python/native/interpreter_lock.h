// Giving up and taking Python's lock, also on a daemon thread while Python exits.
#pragma once

#include <Python.h>

#include <chrono>
#include <thread>

#include "base/os/os.h"

namespace sard::python {

[[noreturn]] inline void sleep_until_exit() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

// For a C call that may wait for the lock. An exiting Python ends such a thread by unwinding it,
// and destructors would then free objects without the lock. So it sleeps, as from Python 3.14 on.
template <class Call>
auto without_unwinding(Call call) {
  try {
    return call();
  } catch (...) {
    sleep_until_exit();
  }
}

class Unlocked {
 public:
  Unlocked() = default;
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    without_unwinding([&] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

class Locked {
 public:
  Locked() {
    if (Py_IsInitialized() == 0 && !os::is_main_thread()) sleep_until_exit();
    state_ = without_unwinding([] { return PyGILState_Ensure(); });
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

}  // namespace sard::python
