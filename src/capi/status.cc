#include "capi/status.h"

#include <new>
#include <string>
#ifdef __GLIBCXX__
#include <cxxabi.h>
#endif

#include "base/output_file.h"
#include "base/run_limits.h"

namespace sard::capi {
namespace {

static_assert(static_cast<SardStatus>(ErrorCode::kFailed) == SARD_FAILED);
static_assert(static_cast<SardStatus>(ErrorCode::kInternal) == SARD_INTERNAL_ERROR);

constexpr const char* kNoMemory = "out of memory";

thread_local std::string message_storage;
thread_local const char* last_message = "";

SardStatus record(SardStatus status, const char* message) {
  try {
    message_storage = message;
    last_message = message_storage.c_str();
  } catch (const std::bad_alloc&) {
    last_message = kNoMemory;
  }
  return status;
}

}  // namespace

SardStatus record_current_exception() {
  try {
    throw;
  } catch (const RunStopped& error) {
    return record(SARD_STOPPED, error.what());
  } catch (const Error& error) {
    return record(static_cast<SardStatus>(error.code()), error.what());
  } catch (const CannotWrite& error) {
    return record(SARD_FILE_ERROR, error.what());
  } catch (const WouldOverwrite& error) {
    return record(SARD_INVALID_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return record(SARD_OUT_OF_MEMORY, kNoMemory);
  } catch (const std::exception& error) {
    return record(SARD_INTERNAL_ERROR, error.what());
#ifdef __GLIBCXX__
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread is exiting, and stopping that would abort the process.
#endif
  } catch (...) {
    return record(SARD_INTERNAL_ERROR, "an exception of unknown type was thrown");
  }
}

}  // namespace sard::capi

const char* sard_last_error(void) { return sard::capi::last_message; }
