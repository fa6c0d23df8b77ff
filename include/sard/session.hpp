// Loaded models and their runs. Part of sard.hpp.
#pragma once

#include <sard/options.hpp>
#include <sard/value.hpp>

#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sard {
inline namespace v1 {

// A model's inputs, outputs and metadata.
class ModelInfo {
 public:
  // Reads a model without compiling it.
  explicit ModelInfo(const std::filesystem::path& path)
      : owned_(detail::create<SardModelInfo>(sard_model_info_read, detail::utf8(path).c_str())) {
    describe(owned_.get());
  }

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  std::span<const SardEntry> table(SardTable which) const {
    size_t count = 0;
    const SardEntry* entries = sard_model_table(info_, which, &count);
    return {entries, count};
  }

 protected:
  ModelInfo() = default;
  void describe(const SardModelInfo* info) {
    info_ = info;
    for (size_t i = 0; i < sard_model_input_count(info); ++i) {
      inputs_.emplace_back(sard_model_input(info, i));
    }
    for (size_t i = 0; i < sard_model_output_count(info); ++i) {
      outputs_.emplace_back(sard_model_output(info, i));
    }
  }

 private:
  detail::Owned<SardModelInfo, sard_model_info_release> owned_;
  const SardModelInfo* info_ = nullptr;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

// Where a node runs, and why.
struct Placement {
  std::string node;
  std::string op;
  std::string device;  // "cpu" or "vulkan"
  std::string reason;
};

struct Feed {
  std::string name;
  ValueRef value;
};

class Session;

// The inputs and outputs of a session's runs, which it keeps from one run to the next. Binding a
// name again replaces what it had. It shares the values' elements, and serves one thread at a time.
class Binding {
 public:
  // The session must outlive it.
  explicit Binding(const Session& session);

  Binding& input(const std::string& name, ValueRef value) { return bind_input(name, value, 0); }
  // Runs may use this tensor's memory, and leave anything in it.
  Binding& overwritable_input(const std::string& name, ValueRef value) {
    return bind_input(name, value, SARD_INPUT_OVERWRITABLE);
  }
  // Each run makes a new value.
  Binding& output(const std::string& name) { return bind_output(name, {}, 0); }
  // Each run fills this tensor, which must have the output's type and shape.
  Binding& output(const std::string& name, ValueRef memory) {
    return bind_output(name, Value::share(memory), 0);
  }
  // Each run makes a new value, which stays on the session's GPU.
  Binding& device_output(const std::string& name) {
    return bind_output(name, {}, SARD_OUTPUT_ON_DEVICE);
  }

  // The output's memory, or the latest run's value, which lasts until the next run.
  ValueRef result(const std::string& name) const {
    const auto bound = std::ranges::find(outputs_, output_index(name), &SardBoundOutput::index);
    if (bound != outputs_.end() && output_values_[bound - outputs_.begin()].handle() != nullptr)
      return output_values_[bound - outputs_.begin()];
    throw Error(SARD_INVALID_ARGUMENT, "output '" + name + "' has no value: bind it, and run");
  }

 private:
  friend class Session;

  template <class Bound>
  static void set(std::vector<Bound>& list, std::vector<Value>& owners, Bound bound, Value owner) {
    const size_t at = std::ranges::find(list, bound.index, &Bound::index) - list.begin();
    owners.resize(std::max(owners.size(), at + 1));
    list.resize(std::max(list.size(), at + 1));
    list[at] = bound;
    owners[at] = std::move(owner);
  }
  size_t output_index(const std::string& name) const {
    size_t index = 0;
    check(sard_session_output_index(session_, name.c_str(), &index));
    return index;
  }
  Binding& bind_input(const std::string& name, ValueRef value, uint32_t flags) {
    Value shared = Value::share(value);
    SardBoundInput bound = {0, shared.handle(), flags};
    check(sard_session_input_index(session_, name.c_str(), &bound.index));
    set(inputs_, input_values_, bound, std::move(shared));
    return *this;
  }
  Binding& bind_output(const std::string& name, Value memory, uint32_t flags) {
    const SardBoundOutput bound = {output_index(name), memory.handle(), flags, nullptr};
    set(outputs_, output_values_, bound, std::move(memory));
    return *this;
  }

  const SardSession* session_;
  std::vector<SardBoundInput> inputs_;
  std::vector<SardBoundOutput> outputs_;
  std::vector<Value> input_values_;
  std::vector<Value> output_values_;
};

class Session : public ModelInfo {
 public:
  explicit Session(const std::filesystem::path& path, const Options& options = {})
      : Session(detail::create<SardSession>(sard_session_load, detail::utf8(path).c_str(),
                                            options.handle()),
                options) {}
  explicit Session(std::span<const std::byte> bytes, const Options& options = {})
      : Session(detail::create<SardSession>(sard_session_load_bytes, bytes.data(), bytes.size(),
                                            options.handle()),
                options) {}

  const SardSession* handle() const { return handle_.get(); }
  int threads() const { return sard_session_threads(handle()); }
  std::string_view device() const { return sard_session_device(handle()); }

  std::vector<Placement> placement() const {
    std::vector<Placement> nodes;
    for (size_t i = 0; i < sard_session_node_count(handle()); ++i) {
      nodes.push_back({sard_session_node_name(handle(), i), sard_session_node_op(handle(), i),
                       sard_session_node_device(handle(), i),
                       sard_session_node_reason(handle(), i)});
    }
    return nodes;
  }
  // Of the work on its GPU so far.
  Counters counters() const { return detail::counters(sard_session_counter, handle()); }

  size_t input_index(const std::string& name) const {
    size_t index = 0;
    check(sard_session_input_index(handle(), name.c_str(), &index));
    return index;
  }
  size_t output_index(const std::string& name) const {
    size_t index = 0;
    check(sard_session_output_index(handle(), name.c_str(), &index));
    return index;
  }

  // These return every output, in the model's order, and are safe from many threads at once.
  std::vector<Value> run(std::initializer_list<Feed> feeds,
                         const RunOptions* options = nullptr) const {
    std::vector<const SardValue*> given(inputs().size());
    for (const Feed& feed : feeds) given[input_index(feed.name)] = feed.value.handle();
    return run_handles(given, options);
  }
  std::vector<Value> run(std::span<const Value> in_order,
                         const RunOptions* options = nullptr) const {
    return run_to_device(in_order, {}, options);
  }
  // The outputs at the listed positions stay on the session's GPU.
  std::vector<Value> run_to_device(std::span<const Value> in_order,
                                   std::span<const size_t> device_outputs,
                                   const RunOptions* options = nullptr) const {
    std::vector<const SardValue*> given(in_order.size());
    std::ranges::transform(in_order, given.begin(), &Value::handle);
    return run_handles(given, options, device_outputs);
  }

  // Computes only the bound outputs. Many threads may do so at once, each with its own binding.
  void run(Binding& binding, const RunOptions* options = nullptr) const {
    if (binding.session_ != handle())
      throw Error(SARD_INVALID_ARGUMENT, "the binding was made for another session");
    std::vector<SardBoundOutput>& bound = binding.outputs_;
    check(sard_session_run_bound(handle(), options != nullptr ? options->handle() : nullptr,
                                 binding.inputs_.data(), binding.inputs_.size(), bound.data(),
                                 bound.size()));
    for (size_t at = 0; at < bound.size(); ++at) {
      if (bound[at].memory == nullptr) binding.output_values_[at] = Value(bound[at].result);
    }
  }

  // The nodes' times since the last call, as a Chrome trace. Needs Options::enable_profiling.
  std::string take_profile() const {
    const Value trace(detail::create<SardValue>(sard_session_take_profile, handle()));
    return sard_tensor_string(trace.handle(), 0, nullptr);
  }

 private:
  Session(SardSession* handle, const Options& options)
      : handle_(handle, Releaser{options.contexts_}) {
    describe(sard_session_info(handle));
  }

  std::vector<Value> run_handles(std::span<const SardValue* const> given, const RunOptions* options,
                                 std::span<const size_t> device_outputs = {}) const {
    std::vector<SardValue*> handles(outputs().size());
    std::vector<Value> results;
    results.reserve(handles.size());
    check(sard_session_run_to_device(handle(), options != nullptr ? options->handle() : nullptr,
                                     given.data(), given.size(), handles.data(), handles.size(),
                                     device_outputs.data(), device_outputs.size()));
    for (SardValue* result : handles) results.emplace_back(result);
    return results;
  }

  // Holds the custom operators' contexts until the session has gone, in an assignment too.
  struct Releaser {
    void operator()(SardSession* handle) const { sard_session_release(handle); }
    std::vector<std::shared_ptr<const void>> contexts;
  };

  std::unique_ptr<SardSession, Releaser> handle_;
};

inline Binding::Binding(const Session& session) : session_(session.handle()) {}

}  // namespace v1
}  // namespace sard
