// Lets Python's signal handlers, and so Ctrl-C, stop a run on the main thread.
#pragma once

#include "interpreter_lock.h"

#include <sard/sard.hpp>

namespace sard::python {

inline int signal_handler_raised(void* /*user_data*/) {
  if (!os::is_main_thread()) return 0;  // Other threads run no handlers.
  const Locked locked;
  return PyErr_CheckSignals();
}

// If a handler raises, the run fails with SARD_STOPPED, and the handler's exception is left set.
inline RunOptions interruptible_options() {
  RunOptions options;
  options.set_stop_check(signal_handler_raised);
  return options;
}

// For runs that are given none. Never destroyed: runs may be in flight at exit.
inline const RunOptions& default_run_options() {
  static const RunOptions& options = *new RunOptions(interruptible_options());
  return options;
}

}  // namespace sard::python
