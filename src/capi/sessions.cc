#include "capi/sessions.h"

#include <array>
#include <memory_resource>

#include "base/run_limits.h"
#include "capi/run_options.h"
#include "capi/status.h"
#include "capi/values.h"
#include "kernels/peak.h"

using namespace sard;
using namespace sard::capi;

namespace {

void run_session(const SardSession& model, std::span<const SardValue* const> inputs,
                 std::span<SardValue*> outputs, std::span<const size_t> device_outputs,
                 bool keeps_memory) {
  SARD_REQUIRE(inputs.size() <= model.info.inputs.size(), ErrorCode::kInvalidArgument,
               "the model has {} inputs, but {} were given", model.info.inputs.size(),
               inputs.size());
  SARD_REQUIRE(outputs.size() == model.info.outputs.size(), ErrorCode::kInvalidArgument,
               "the model has {} outputs, but there is room for {}", model.info.outputs.size(),
               outputs.size());
  std::array<std::byte, 2048> stack;  // Enough for most models' lists.
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<const Value*> given(model.info.inputs.size(), &memory);
  std::pmr::vector<Value> results(outputs.size(), &memory);
  for (size_t i = 0; i < inputs.size(); ++i) given[i] = unwrap(inputs[i]);
  model.session.run(given, results, device_outputs, keeps_memory);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = new_handle(std::move(results[i]));
}

}  // namespace

SardStatus sard_session_load(const char* path, const SardOptions* options, SardSession** session) {
  return create(session, [&] {
    return new SardSession(std::filesystem::path(required(path, "path")), options);
  });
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

SardStatus sard_session_run(const SardSession* session, const SardRunOptions* options,
                            const SardValue* const* inputs, size_t input_count, SardValue** outputs,
                            size_t output_count) {
  return sard_session_run_to_device(session, options, inputs, input_count, outputs, output_count,
                                    nullptr, 0);
}

SardStatus sard_session_run_to_device(const SardSession* session, const SardRunOptions* options,
                                      const SardValue* const* inputs, size_t input_count,
                                      SardValue** outputs, size_t output_count,
                                      const size_t* device_outputs, size_t device_output_count) {
  const std::span<SardValue*> results(outputs, outputs != nullptr ? output_count : 0);
  std::ranges::fill(results, nullptr);
  const SardStatus status = guarded([&] {
    if (input_count > 0) required(inputs, "inputs");
    if (device_output_count > 0) required(device_outputs, "device_outputs");
    const auto run = [&] {
      run_session(*required(session, "session"), {inputs, input_count}, results,
                  {device_outputs, device_output_count},
                  options == nullptr || options->keeps_memory);
    };
    if (options == nullptr) return run();
    const RunLimits limits(options->terminate, options->timeout_seconds, options->stop_check);
    const RunLimits::Scope scope(&limits);
    run();
  });
  if (status != SARD_OK) {
    for (SardValue*& result : results) sard_value_release(std::exchange(result, nullptr));
  }
  return status;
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
