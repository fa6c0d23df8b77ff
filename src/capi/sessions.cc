#include "capi/sessions.h"

#include "capi/status.h"
#include "capi/values.h"
#include "kernels/simd/peak.h"

using namespace sard;
using namespace sard::capi;

SardStatus sard_session_load(const char* path, const SardOptions* options, SardSession** session) {
  return create(session, [&] { return new SardSession(required_path(path, "path"), options); });
}

SardStatus sard_session_load_bytes(const void* bytes, size_t size, const SardOptions* options,
                                   SardSession** session) {
  return create(session, [&] {
    if (size > 0) required(bytes, "bytes");
    return new SardSession(std::span(static_cast<const std::byte*>(bytes), size), options);
  });
}

void sard_session_release(SardSession* session) { delete session; }

const SardModelInfo* sard_session_info(const SardSession* session) {
  return session != nullptr ? &session->info : nullptr;
}

int sard_session_threads(const SardSession* session) {
  return session != nullptr ? session->session.threads() : 0;
}

SardStatus sard_session_input_index(const SardSession* session, const char* name, size_t* index) {
  return guarded([&] {
    *required(index, "index") =
        required(session, "session")->session.input_index(required(name, "name"));
  });
}

SardStatus sard_session_output_index(const SardSession* session, const char* name, size_t* index) {
  return guarded([&] {
    *required(index, "index") =
        required(session, "session")->session.output_index(required(name, "name"));
  });
}

SardStatus sard_session_take_profile(const SardSession* session, SardValue** trace) {
  return create(trace, [&] {
    return new_handle(Tensor::scalar(required(session, "session")->session.take_profile()));
  });
}

SardStatus sard_measure_peak(double* operations_per_second) {
  return guarded(
      [&] { *required(operations_per_second, "operations_per_second") = kernels::measure_peak(); });
}
