#include "session/session.h"

#include <fmt/ranges.h>

#include "base/cpu.h"
#include "base/page_heap.h"
#include "cache/model_cache.h"
#include "onnx/model_writer.h"
#include "ops/builtin.h"
#include "passes/pipeline.h"
#include "runtime/frame_pool.h"
#include "runtime/weight_store.h"
#include "session/extra_outputs.h"
#include "session/input_checks.h"
#include "session/profile.h"

namespace sard {

namespace {

constexpr std::array<std::string_view, 4> kPrecisionNames = {"fp32", "bf16", "fp16", "fast"};

// Code and weights from outside may change, a GPU's state cannot be stored, and the rest must see
// the passes run.
bool can_be_cached(const SessionOptions& options) {
  return options.custom_operators.empty() && options.initializers.empty() && !options.device &&
         !options.may_round && options.optimized_model_path.empty();
}

// All that `prepare` reads of the options that can be cached.
std::string describe(const SessionOptions& options, Precision precision) {
  std::string text = fmt::format("{}, level {}", kPrecisionNames[static_cast<int>(precision)],
                                 static_cast<int>(options.optimization));
  const auto add = [&](std::string_view what, const auto& items) {
    if (!items.empty()) text += fmt::format(", {} {}", what, items);  // This quotes each name.
  };
  add("without", options.disabled_passes);
  add("outputs", options.extra_outputs);
  add("dimensions", options.fixed_dims.by_name);
  add("denotations", options.fixed_dims.by_denotation);
  add("as", options.edits.name);
  return text;
}

}  // namespace

Precision SessionOptions::precision_or_default() const {
  if (precision) return *precision;
  const char* name = std::getenv("SARD_PRECISION");
  if (name == nullptr || *name == '\0') return Precision::kFloat;
  const auto found = std::ranges::find(kPrecisionNames, name);
  SARD_REQUIRE(found != kPrecisionNames.end(), ErrorCode::kInvalidArgument,
               "SARD_PRECISION is '{}', but must be one of: {}", name,
               fmt::join(kPrecisionNames, ", "));
  return static_cast<Precision>(found - kPrecisionNames.begin());
}

struct Session::State {
  explicit State(const SessionOptions& options)
      : device(options.device, options.tuning, options.cache) {}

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
    : Session(onnx::ModelSource{path, {}, {}, options.initializers}, options) {}

Session::Session(std::span<const std::byte> bytes, const SessionOptions& options)
    : Session(onnx::ModelSource{{}, bytes, options.external_data_folder, options.initializers},
              options) {}

Session::Session(const onnx::ModelSource& source, const SessionOptions& options)
    : state_(std::make_unique<State>(options)) {
  SARD_REQUIRE(options.threads >= 0, ErrorCode::kInvalidArgument,
               "the thread count is {}, but must be positive, or 0 for every core",
               options.threads);
  require_pass_names(options.disabled_passes);
  active_isa();  // A wrong SARD_ISA is reported here, and not as some node's failure.
  const Precision precision = options.precision_or_default();
  state_->threads =
      Threads(options.threads > 0 ? options.threads : available_cores(), options.spins);
  state_->budget = std::make_shared<MemoryBudget>(options.memory_limit > 0 ? options.memory_limit
                                                                           : available_memory());
  state_->keeps_memory = options.keeps_memory;
  const BudgetScope scope(state_->budget.get());
  const page_heap::Scope loading;
  try {
    Model model = load(source, options, precision);
    state_->frames = std::make_unique<FramePool>(compile(model.graph), state_->threads);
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

Model Session::load(const onnx::ModelSource& source, const SessionOptions& options,
                    Precision precision) {
  const bool is_cached =
      os::kKeepsFiles && !options.cache.folder_or_default().empty() && can_be_cached(options);
  WeightStore weights(is_cached);
  const auto prepared = [&](Model model) {
    prepare(model, options, precision);
    weights.prepack(model.graph, state_->threads);
    return model;
  };
  if (!is_cached) return prepared(source.read());
  cache::ModelCache cache(options.cache, source, describe(options, precision), state_->threads);
  std::optional<Model> found = cache.find();
  if (found) {
    state_->device.place(found->graph, precision);
    return std::move(*found);
  }
  Model model = prepared(cache.read());
  cache.store(model, weights);
  // The stored weights are the ones that other processes share.
  try {
    found = cache.find();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfMemory) throw;
  }
  return std::move(found ? *found : model);
}

void Session::prepare(Model& model, const SessionOptions& options, Precision precision) {
  if (options.edits.as_read) options.edits.as_read(model);
  state_->custom_operators = options.custom_operators;
  std::optional<Registry> registry;  // A copy takes longer than loading a small model does.
  if (!options.custom_operators.empty()) registry = options.custom_operators.apply_to(model);
  const bool lowers = options.optimization >= OptimizationLevel::kAll;
  PassContext context = {registry ? *registry : builtin_registry(), lowers && !options.device};
  add_extra_outputs(model, options.extra_outputs);
  fix_input_dims(model, options.fixed_dims);
  resolve(model, context);
  if (options.optimization >= OptimizationLevel::kBasic)
    simplify(model.graph, context, options.disabled_passes);
  complete_outputs(model, context);
  if (!options.optimized_model_path.empty()) onnx::write_model(model, options.optimized_model_path);
  if (lowers) state_->device.lower(model.graph, context, options.disabled_passes);
  if (lowers && !options.device && options.edits.as_lowered)
    options.edits.as_lowered(model, context);
  state_->device.place(model.graph, precision);
  if (lowers) choose_precisions(model.graph, precision, options.may_round);
}

Session::~Session() = default;

const std::vector<Port>& Session::inputs() const { return state_->inputs; }
const std::vector<Port>& Session::outputs() const { return state_->outputs; }
const Metadata& Session::metadata() const { return state_->metadata; }
int Session::threads() const { return state_->threads.count(); }
MemoryBudget* Session::budget() const { return state_->budget.get(); }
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

[[gnu::always_inline]] inline void Session::check(const Binding& binding) const {
  for (size_t index = 0; index < binding.inputs.size(); ++index) {
    if (const Value* input = binding.inputs[index].value)
      check_input(state_->inputs[index], *input);
  }
  for (const BoundOutput& output : binding.outputs) {
    SARD_REQUIRE(output.index < state_->outputs.size(), ErrorCode::kInvalidArgument,
                 "output {} is asked for, but the model has {}", output.index,
                 state_->outputs.size());
    SARD_REQUIRE(!output.on_device || state_->device.is_gpu(), ErrorCode::kInvalidArgument,
                 "an output cannot stay on a GPU, because the session was loaded for the CPU");
    SARD_REQUIRE(output.memory == nullptr || output.memory->type() != DType::kString,
                 ErrorCode::kUnsupported,
                 "the memory bound to output '{}' holds strings, which cannot be overwritten",
                 state_->outputs[output.index].name);
  }
}

[[gnu::always_inline]] inline void Session::feed(const Binding& binding, Frame& frame) const {
  const SessionDevice& device = state_->device;
  const std::vector<Port>& ports = state_->inputs;
  const auto is_missing = [&](size_t index) {
    return binding.inputs[index].value == nullptr && frame.needs_input(index) &&
           !ports[index].default_value && !ports[index].info.type.optional;
  };
  for (size_t index = 0; index < ports.size(); ++index) {
    if (!frame.needs_input(index)) continue;
    if (is_missing(index)) fail_missing_inputs(ports, is_missing);
    const Value* given = binding.inputs[index].value;
    const Value& input = given != nullptr ? *given : state_->defaults[index];
    if (input.kind() == Value::Kind::kDeviceTensor) [[unlikely]] {
      frame.set_input(index, device.admit(index, input));
    } else if (ports[index].info.shape && ports[index].info.shape->empty() && input.is_tensor() &&
               input.tensor().rank() > 0) [[unlikely]] {
      frame.set_input(index, input.tensor().reshaped({}));
    } else {
      frame.set_input(index, input);
    }
  }
  if (device.has_regions())
    frame.set_input(ports.size(),
                    SessionDevice::output_mask(binding.outputs, state_->outputs.size()));
}

void Session::run(const Binding& binding, FunctionRef<void(size_t, Value&)> receive,
                  bool keeps_memory) const {
  check(binding);
  const Threads::Caller caller(state_->threads);
  const BudgetScope scope(state_->budget.get());
  state_->frames->use(keeps_memory && state_->keeps_memory, [&](Frame& frame) {
    frame.select(binding.outputs);
    feed(binding, frame);
    const std::span<Value> results = frame.run(binding, state_->outputs, state_->profile.get());
    if (state_->device.is_gpu()) state_->device.upload_results(binding.outputs, results);
    for (size_t position = 0; position < results.size(); ++position) {
      if (binding.outputs[position].memory == nullptr) receive(position, results[position]);
    }
  });
}

}  // namespace sard
