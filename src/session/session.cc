#include "session/session.h"

#include "base/container.h"
#include "base/cpu.h"
#include "base/page_heap.h"
#include "onnx/model_reader.h"
#include "onnx/model_writer.h"
#include "ops/builtin.h"
#include "passes/pipeline.h"
#include "runtime/frame_pool.h"
#include "session/extra_outputs.h"
#include "session/input_checks.h"
#include "session/profile.h"

namespace sard {
namespace {

// Copies what a result shares with the model, an input or another result.
void make_exclusive(Value& value) {
  if (value.is_tensor()) {
    if (!value.tensor().is_sole_owner()) value = value.tensor().clone();
  } else if (value.kind() == Value::Kind::kSequence && value.keys_and_rows().empty() &&
             !value.items().empty() && value.items()[0].is_tensor()) {
    std::vector<Value> items(value.items().begin(), value.items().end());
    value = Value();
    for (Value& item : items) make_exclusive(item);
    value = Value::sequence(std::move(items));
  }
}

}  // namespace

struct Session::State {
  explicit State(DeviceId id) : device(id) {}

  std::shared_ptr<MemoryBudget> budget;
  Threads threads;
  bool keeps_memory = true;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Value> defaults;  // of the inputs; none where there is no default
  Metadata metadata;
  CustomOperators custom_operators;  // The program refers to their definitions.
  SessionDevice device;              // and to its counters
  std::unique_ptr<FramePool> frames;
  std::unique_ptr<Profile> profile;
};

Session::Session(const std::filesystem::path& path, const SessionOptions& options)
    : Session(options, [&] { return onnx::read_model(path); }) {}

Session::Session(std::span<const std::byte> bytes, const SessionOptions& options)
    : Session(options, [&] { return onnx::read_model(bytes, options.external_data_folder); }) {}

Session::Session(const SessionOptions& options, FunctionRef<Model()> read)
    : state_(std::make_unique<State>(options.device)) {
  SARD_REQUIRE(options.threads >= 0, ErrorCode::kInvalidArgument,
               "the thread count is {}, but must be positive, or 0 for every core",
               options.threads);
  require_pass_names(options.disabled_passes);
  active_isa();  // A wrong SARD_ISA is reported here, and not as some node's failure.
  state_->threads = Threads(options.threads > 0 ? options.threads : available_cores());
  state_->budget = std::make_shared<MemoryBudget>(options.memory_limit > 0 ? options.memory_limit
                                                                           : available_memory());
  state_->keeps_memory = options.keeps_memory;
  const BudgetScope scope(state_->budget.get());
  const page_heap::Scope loading;
  try {
    Model model = read();
    state_->custom_operators = options.custom_operators;
    std::optional<Registry> registry;  // A copy takes longer than loading a small model does.
    if (!options.custom_operators.empty()) registry = options.custom_operators.apply_to(model);
    PassContext context = {registry ? *registry : builtin_registry(), options.precision};
    add_extra_outputs(model, options.extra_outputs);
    fix_input_dims(model, options.fixed_dims);
    resolve(model, context);
    if (options.optimization >= OptimizationLevel::kBasic)
      simplify(model.graph, context, options.disabled_passes);
    complete_outputs(model, context);
    if (!options.optimized_model_path.empty())
      onnx::write_model(model, options.optimized_model_path);
    if (options.optimization >= OptimizationLevel::kAll)
      state_->device.lower(model.graph, context, options.disabled_passes);
    state_->device.place(model.graph, options.precision);
    state_->frames =
        std::make_unique<FramePool>(compile(model.graph, state_->threads), state_->threads);
    state_->inputs = std::move(model.inputs);
    state_->outputs = std::move(model.outputs);
    state_->metadata = std::move(model.metadata);
  } catch (Error& error) {
    if (error.code() == ErrorCode::kFailed) error.set_code(ErrorCode::kInvalidModel);
    throw;
  }
  if (options.profiles) state_->profile = std::make_unique<Profile>();
  for (const Port& port : state_->inputs) {
    state_->defaults.push_back(port.default_value ? Value(*port.default_value) : Value());
  }
}

Session::~Session() = default;

const std::vector<Port>& Session::inputs() const { return state_->inputs; }
const std::vector<Port>& Session::outputs() const { return state_->outputs; }
const Metadata& Session::metadata() const { return state_->metadata; }
int Session::threads() const { return state_->threads.count(); }
const SessionDevice& Session::device() const { return state_->device; }

size_t Session::input_index(std::string_view name) const {
  return find_port(state_->inputs, name, "input");
}

size_t Session::output_index(std::string_view name) const {
  return find_port(state_->outputs, name, "output");
}

std::string Session::take_profile() const {
  SARD_REQUIRE(state_->profile, ErrorCode::kInvalidArgument,
               "there is no profile: enable profiling in the options before loading the model");
  return state_->profile->take_trace();
}

void Session::run(std::span<const Value* const> inputs, std::span<Value> results,
                  std::span<const size_t> device_outputs, bool keeps_memory) const {
  const SessionDevice& device = state_->device;
  if (!device_outputs.empty()) device.check_device_outputs(device_outputs, results.size());
  const std::vector<Port>& ports = state_->inputs;
  for (size_t index = 0; index < ports.size(); ++index) {
    if (inputs[index] != nullptr) {
      check_input(ports[index], *inputs[index]);
    } else if (!ports[index].default_value && !ports[index].info.type.optional) {
      fail_missing_inputs(ports, inputs);
    }
  }
  const BudgetScope scope(state_->budget.get());
  state_->frames->use(keeps_memory && state_->keeps_memory, [&](Frame& frame) {
    for (size_t index = 0; index < ports.size(); ++index) {
      const Value& input = inputs[index] != nullptr ? *inputs[index] : state_->defaults[index];
      if (input.kind() == Value::Kind::kDeviceTensor) [[unlikely]] {
        frame.set_input(index, device.admit(index, input));
      } else {
        frame.set_input(index, input);
      }
    }
    if (device.has_regions())
      frame.set_input(ports.size(), SessionDevice::wishes(device_outputs, results.size()));
    frame.run(results, state_->profile.get());
    for (Value& result : results) make_exclusive(result);
    if (!device_outputs.empty()) device.deliver(device_outputs, results);
  });
}

}  // namespace sard
