#include "capi/run_options.h"

#include "capi/status.h"

using namespace sard;
using namespace sard::capi;

SardStatus sard_run_options_create(SardRunOptions** options) {
  return create(options, [] { return new SardRunOptions; });
}

void sard_run_options_release(SardRunOptions* options) { delete options; }

SardStatus sard_run_options_set_timeout(SardRunOptions* options, double seconds) {
  return guarded([&] {
    SARD_REQUIRE(seconds >= 0, ErrorCode::kInvalidArgument,
                 "the timeout must be a positive number of seconds, or 0 for none, but is {}",
                 seconds);
    required(options, "options")->timeout_seconds = seconds;
  });
}

SardStatus sard_run_options_set_terminate(SardRunOptions* options, int terminate) {
  return guarded([&] { required(options, "options")->terminate = terminate != 0; });
}

SardStatus sard_run_options_set_keep_memory(SardRunOptions* options, int keep) {
  return guarded([&] { required(options, "options")->keeps_memory = keep != 0; });
}

SardStatus sard_run_options_set_stop_check(SardRunOptions* options, SardStopCheck should_stop,
                                           void* user_data) {
  return guarded([&] { required(options, "options")->stop_check = {should_stop, user_data}; });
}
