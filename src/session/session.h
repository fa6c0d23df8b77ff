// A model that is loaded, optimized and ready to run.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "cache/folder.h"
#include "ir/model.h"
#include "onnx/model_source.h"
#include "passes/pipeline.h"
#include "runtime/binding.h"
#include "session/custom_operators.h"
#include "session/port_shapes.h"
#include "session/session_device.h"

namespace sard {

class Frame;

enum class OptimizationLevel {
  kNone,   // the graph runs as written
  kBasic,  // rewrites that leave standard ONNX
  kAll,    // fused operators and layouts too
};

// Changes that a session's owner makes to the model.
struct ModelEdits {
  std::string name;  // tells them from any others
  std::function<void(Model&)> as_read;
  std::function<void(Model&, PassContext&)> as_lowered;  // if it is, and for the CPU
};

struct SessionOptions {
  int threads = 0;           // 0: every available core
  int64_t memory_limit = 0;  // bytes; 0: the container's memory, or the machine's
  OptimizationLevel optimization = OptimizationLevel::kAll;
  std::optional<Precision> precision;
  MayRound may_round;
  DeviceId device;
  std::shared_ptr<const vulkan::Tuning> tuning;
  std::vector<std::string> disabled_passes;
  std::filesystem::path external_data_folder;  // for a model given as bytes
  std::filesystem::path optimized_model_path;  // receives the graph before it is lowered
  std::vector<std::string> extra_outputs;      // values of the main graph, after its own outputs
  FixedDims fixed_dims;
  onnx::Replacements initializers;
  bool profiles = false;
  bool keeps_memory = true;  // of large runs, for later ones
  bool spins = true;         // whether idle workers wait awake for a moment
  cache::Settings cache;
  CustomOperators custom_operators;
  ModelEdits edits;

  // The default is what SARD_PRECISION names, or float.
  Precision precision_or_default() const;
};

class Session {
 public:
  Session(const std::filesystem::path& path, const SessionOptions& options);
  Session(std::span<const std::byte> bytes, const SessionOptions& options);
  ~Session();

  // Overridable initializers are among the inputs, and have a default value.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  const Metadata& metadata() const;
  int threads() const;
  MemoryBudget* budget() const;
  const SessionDevice& device() const;

  // These throw an error that lists the names that exist.
  size_t input_index(std::string_view name) const;
  size_t output_index(std::string_view name) const;

  // Runs the nodes that the binding's outputs need. It has an entry for each of the model's inputs.
  // `receive` must move away each output that has no memory; it gets its position in the binding.
  // These share no memory with the model, the inputs or each other, apart from the keys of maps.
  // Safe from many threads at once. It stops at the calling thread's RunLimits.
  void run(const Binding& binding, FunctionRef<void(size_t, Value&)> receive,
           bool keeps_memory = true) const;

  // The nodes' times since the last call, as a Chrome trace. Throws unless the session profiles.
  std::string take_profile() const;

 private:
  struct State;
  Session(const onnx::ModelSource& source, const SessionOptions& options);
  Model load(const onnx::ModelSource& source, const SessionOptions& options, Precision precision);
  void prepare(Model& model, const SessionOptions& options, Precision precision);
  void check(const Binding& binding) const;
  void feed(const Binding& binding, Frame& frame) const;

  std::unique_ptr<State> state_;
};

}  // namespace sard
