// The ways to run a session. Each makes a Binding, on the stack unless the model has many ports.
#include <array>
#include <memory>

#include "base/run_limits.h"
#include "capi/run_options.h"
#include "capi/sessions.h"
#include "capi/status.h"
#include "capi/values.h"

using namespace sard;
using namespace sard::capi;

namespace {

// Default elements, on the stack if they fit.
template <class T>
class StackList {
 public:
  explicit StackList(size_t size) : size_(size) {
    if (size > kOnStack) heap_ = std::make_unique<T[]>(size);
    std::uninitialized_value_construct_n(span().data(), size);
  }

  std::span<T> span() { return {heap_ ? heap_.get() : reinterpret_cast<T*>(stack_.data()), size_}; }

 private:
  static constexpr size_t kOnStack = 400;

  size_t size_;
  std::unique_ptr<T[]> heap_;
  alignas(T) std::array<std::byte, kOnStack * sizeof(T)> stack_;
};

class RunCall {
 public:
  [[gnu::always_inline]] RunCall(const SardSession* session, size_t output_count)
      : session_(required(session, "session")->session),
        inputs_(session->info.inputs.size()),
        outputs_(output_count) {}

  std::span<BoundInput> inputs() { return inputs_.span(); }
  std::span<BoundOutput> outputs() { return outputs_.span(); }

  void run(const SardRunOptions* options, FunctionRef<void(size_t, Value&)> receive) {
    if (options == nullptr) return session_.run({inputs(), outputs()}, receive);
    const RunLimits limits(options->terminate, options->timeout_seconds, options->stop_check);
    const RunLimits::Scope scope(&limits);
    session_.run({inputs(), outputs()}, receive, options->keeps_memory);
  }

 private:
  const Session& session_;
  StackList<BoundInput> inputs_;
  StackList<BoundOutput> outputs_;
};

void bind_input(const SardBoundInput& input, std::span<BoundInput> inputs) {
  SARD_REQUIRE(input.index < inputs.size(), ErrorCode::kInvalidArgument,
               "input {} is given, but the model has {}", input.index, inputs.size());
  SARD_REQUIRE(input.flags <= SARD_INPUT_OVERWRITABLE, ErrorCode::kInvalidArgument,
               "input {} has the unknown flags {}", input.index, input.flags);
  inputs[input.index] = {unwrap(input.value), input.flags == SARD_INPUT_OVERWRITABLE};
}

BoundOutput bound_output(const SardBoundOutput& output) {
  SARD_REQUIRE(output.flags <= SARD_OUTPUT_ON_DEVICE, ErrorCode::kInvalidArgument,
               "output {} has the unknown flags {}", output.index, output.flags);
  const bool on_device = output.flags == SARD_OUTPUT_ON_DEVICE;
  if (output.memory == nullptr) return {output.index, nullptr, on_device};
  const Value& memory = *unwrap(output.memory);
  SARD_REQUIRE(memory.is_tensor(), ErrorCode::kInvalidArgument,
               "the memory of output {} must be a tensor on the CPU, but is {}", output.index,
               to_string(memory));
  SARD_REQUIRE(!on_device, ErrorCode::kInvalidArgument,
               "output {} cannot both have memory and stay on a GPU", output.index);
  return {output.index, &memory.tensor()};
}

}  // namespace

SardStatus sard_session_run_bound(const SardSession* session, const SardRunOptions* options,
                                  const SardBoundInput* inputs, size_t input_count,
                                  SardBoundOutput* outputs, size_t output_count) {
  const std::span<SardBoundOutput> wanted(outputs, outputs != nullptr ? output_count : 0);
  for (SardBoundOutput& output : wanted) output.result = nullptr;
  const SardStatus status = guarded([&] {
    if (input_count > 0) required(inputs, "inputs");
    if (output_count > 0) required(outputs, "outputs");
    RunCall call(session, output_count);
    for (size_t at = 0; at < input_count; ++at) bind_input(inputs[at], call.inputs());
    std::ranges::transform(wanted, call.outputs().begin(), bound_output);
    call.run(options,
             [&](size_t at, Value& result) { wanted[at].result = new_handle(std::move(result)); });
  });
  if (status != SARD_OK) {
    for (SardBoundOutput& output : wanted)
      sard_value_release(std::exchange(output.result, nullptr));
  }
  return status;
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
    RunCall call(session, results.size());
    SARD_REQUIRE(input_count <= call.inputs().size(), ErrorCode::kInvalidArgument,
                 "the model has {} inputs, but {} were given", call.inputs().size(), input_count);
    SARD_REQUIRE(results.size() == session->info.outputs.size(), ErrorCode::kInvalidArgument,
                 "the model has {} outputs, but there is room for {}", session->info.outputs.size(),
                 results.size());
    for (size_t index = 0; index < input_count; ++index)
      call.inputs()[index].value = unwrap(inputs[index]);
    for (size_t index = 0; index < results.size(); ++index) call.outputs()[index].index = index;
    for (const size_t index : std::span(device_outputs, device_output_count)) {
      SARD_REQUIRE(index < results.size(), ErrorCode::kInvalidArgument,
                   "output {} is to stay on the device, but the model has {}", index,
                   results.size());
      call.outputs()[index].on_device = true;
    }
    call.run(options,
             [&](size_t index, Value& result) { results[index] = new_handle(std::move(result)); });
  });
  if (status != SARD_OK) {
    for (SardValue*& result : results) sard_value_release(std::exchange(result, nullptr));
  }
  return status;
}
