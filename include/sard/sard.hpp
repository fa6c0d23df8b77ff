// Sard's C++20 interface: ownership and exceptions over sard.h. docs/c-and-cpp.md shows it in use.
#pragma once

#include <sard/sard.h>

#include <algorithm>
#include <complex>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The inline namespace keeps these names apart from the engine's own in a static link.
namespace sard {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(SardStatus status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  SardStatus status() const { return status_; }

 private:
  SardStatus status_;
};

inline void check(SardStatus status) {
  if (status != SARD_OK) throw Error(status, sard_last_error());
}

// The element type of a C++ type.
template <class T>
inline constexpr SardType kTypeOf = SARD_UNDEFINED;
// clang-format off
template <> inline constexpr SardType kTypeOf<float> = SARD_FLOAT;
template <> inline constexpr SardType kTypeOf<double> = SARD_DOUBLE;
template <> inline constexpr SardType kTypeOf<bool> = SARD_BOOL;
template <> inline constexpr SardType kTypeOf<int8_t> = SARD_INT8;
template <> inline constexpr SardType kTypeOf<int16_t> = SARD_INT16;
template <> inline constexpr SardType kTypeOf<int32_t> = SARD_INT32;
template <> inline constexpr SardType kTypeOf<int64_t> = SARD_INT64;
template <> inline constexpr SardType kTypeOf<uint8_t> = SARD_UINT8;
template <> inline constexpr SardType kTypeOf<uint16_t> = SARD_UINT16;
template <> inline constexpr SardType kTypeOf<uint32_t> = SARD_UINT32;
template <> inline constexpr SardType kTypeOf<uint64_t> = SARD_UINT64;
template <> inline constexpr SardType kTypeOf<std::complex<float>> = SARD_COMPLEX64;
template <> inline constexpr SardType kTypeOf<std::complex<double>> = SARD_COMPLEX128;
// clang-format on

// The dimensions of a tensor to be made, for the length of a call: `{1, 3}`, a vector or a span.
class DimsRef : public std::span<const int64_t> {
 public:
  using span::span;
  DimsRef(std::span<const int64_t> dims) : span(dims) {}
  DimsRef(std::initializer_list<int64_t> dims) : span(dims.begin(), dims.size()) {}
};

namespace detail {

inline std::string utf8(const std::filesystem::path& path) {
  const auto text = path.u8string();
  return {text.begin(), text.end()};
}

template <auto kRelease>
struct Releaser {
  template <class Handle>
  void operator()(Handle* handle) const {
    kRelease(handle);
  }
};

template <class Handle, auto kRelease>
using Owned = std::unique_ptr<Handle, Releaser<kRelease>>;

// Calls a function whose last parameter receives a new handle.
template <class Handle, class Function, class... Args>
Handle* create(Function function, Args... args) {
  Handle* handle = nullptr;
  check(function(args..., &handle));
  return handle;
}

}  // namespace detail

struct Port;

// A tensor, sequence, map or empty optional that something else owns.
class ValueRef {
 public:
  ValueRef() = default;
  explicit ValueRef(const SardValue* handle) : handle_(handle) {}

  const SardValue* handle() const { return handle_; }
  SardKind kind() const { return sard_value_kind(handle_); }
  std::string_view device() const { return handle_ != nullptr ? sard_value_device(handle_) : ""; }

  SardType type() const { return sard_tensor_type(handle_); }
  std::span<const int64_t> dims() const {
    return {sard_tensor_dims(handle_), sard_tensor_rank(handle_)};
  }
  size_t size() const { return sard_tensor_size(handle_); }
  std::span<std::byte> bytes() const {
    require_host();
    return {static_cast<std::byte*>(sard_tensor_data(handle_)), size() * sard_type_size(type())};
  }
  template <class T>
  std::span<T> elements() const {
    constexpr SardType kWanted = kTypeOf<std::remove_const_t<T>>;
    static_assert(kWanted != SARD_UNDEFINED, "use bytes() or string() for this type");
    if (type() != kWanted) {
      throw Error(SARD_INVALID_ARGUMENT,
                  std::string("the value is not a tensor of ") + sard_type_name(kWanted));
    }
    require_host();
    return {static_cast<T*>(sard_tensor_data(handle_)), size()};
  }
  std::string_view string(size_t index) const {
    size_t length = 0;
    const char* text = sard_tensor_string(handle_, index, &length);
    if (text == nullptr) throw Error(SARD_INVALID_ARGUMENT, "the value has no such string");
    return {text, length};
  }

  size_t item_count() const { return sard_sequence_size(handle_); }
  ValueRef item(size_t index) const { return ValueRef(sard_sequence_item(handle_, index)); }
  // Without a handle, unless this is a classifier's sequence of maps.
  ValueRef shared_map_keys() const { return ValueRef(sard_sequence_map_keys(handle_)); }
  ValueRef map_rows() const { return ValueRef(sard_sequence_map_rows(handle_)); }
  ValueRef map_keys() const { return ValueRef(sard_map_keys(handle_)); }
  ValueRef map_values() const { return ValueRef(sard_map_values(handle_)); }

  // To a .npy or .pb file. Anything but a tensor needs the port that it belongs to.
  void write(const std::filesystem::path& path, const Port* port = nullptr) const;

 protected:
  const SardValue* handle_ = nullptr;

 private:
  void require_host() const {
    if (kind() != SARD_DEVICE_TENSOR) return;
    throw Error(SARD_INVALID_ARGUMENT, "the tensor lies on a GPU; copy it to the CPU first");
  }
};

// Owns its handle. A default-constructed Value has none, and stands for an input that is left out.
class Value : public ValueRef {
 public:
  Value() = default;
  explicit Value(SardValue* handle) : ValueRef(handle) {}
  Value(Value&& other) noexcept : ValueRef(other.release()) {}
  Value& operator=(Value&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Value() { sard_value_release(release()); }

  static Value zeros(SardType type, DimsRef dims) {
    return make(sard_tensor_create, type, dims.data(), dims.size());
  }
  // The elements must outlive the value.
  static Value borrow(SardType type, DimsRef dims, const void* data) {
    return make(sard_tensor_borrow, type, dims.data(), dims.size(), data);
  }
  template <class Container>
  static Value borrow(DimsRef dims, const Container& elements) {
    using Element = std::remove_cvref_t<decltype(*std::data(elements))>;
    Value tensor = borrow(kTypeOf<Element>, dims, std::data(elements));
    tensor.require_size(std::size(elements));
    return tensor;
  }
  template <class Container>
  static Value borrow(DimsRef dims, const Container&& temporary) = delete;
  static Value strings(DimsRef dims, std::span<const std::string> texts) {
    Value tensor = zeros(SARD_STRING, dims);
    tensor.require_size(texts.size());
    for (size_t i = 0; i < texts.size(); ++i) tensor.set_string(i, texts[i]);
    return tensor;
  }
  static Value sequence(std::span<const Value> items) {
    std::vector<const SardValue*> handles(items.size());
    std::ranges::transform(items, handles.begin(), &Value::handle);
    return make(sard_sequence_create, handles.data(), handles.size());
  }
  static Value map(ValueRef keys, ValueRef values) {
    return make(sard_map_create, keys.handle(), values.handle());
  }
  static Value none() { return make(sard_none_create); }
  static Value share(ValueRef value) { return make(sard_value_share, value.handle()); }
  static Value converted(ValueRef tensor, SardType type) {
    return make(sard_tensor_convert, tensor.handle(), type);
  }
  static Value copied_to(ValueRef tensor, const std::string& device) {
    return make(sard_tensor_copy_to, tensor.handle(), device.c_str());
  }
  // From a .npy or .pb file. Anything but a tensor needs the port that it is meant for.
  static Value read(const std::filesystem::path& path, const Port* port = nullptr);

  void set_string(size_t index, std::string_view text) {
    check(sard_tensor_set_string(const_cast<SardValue*>(handle_), index, text.data(), text.size()));
  }
  SardValue* release() { return const_cast<SardValue*>(std::exchange(handle_, nullptr)); }

 private:
  template <class Function, class... Args>
  static Value make(Function function, Args... args) {
    return Value(detail::create<SardValue>(function, args...));
  }
  void require_size(size_t count) const {
    if (count == size()) return;
    throw Error(SARD_INVALID_ARGUMENT, "the shape holds " + std::to_string(size()) +
                                           " elements, not " + std::to_string(count));
  }
};

struct Dimension {
  int64_t size;  // -1 if not fixed
  std::string name;
};

// An input or output of a model.
struct Port {
  explicit Port(const SardPort* port)
      : name(sard_port_name(port)),
        type_text(sard_port_type_text(port)),
        kind(sard_port_kind(port)),
        element_type(sard_port_element_type(port)),
        key_type(sard_port_key_type(port)),
        optional(sard_port_is_optional(port) != 0),
        has_default(sard_port_has_default(port) != 0),
        handle(port) {
    if (sard_port_rank(port) >= 0) shape.emplace();
    for (int axis = 0; axis < sard_port_rank(port); ++axis) {
      shape->push_back({sard_port_dim(port, axis), sard_port_dim_name(port, axis)});
    }
  }

  std::string name;
  std::string type_text;
  SardKind kind;
  SardType element_type;
  SardType key_type;
  bool optional;
  bool has_default;
  std::optional<std::vector<Dimension>> shape;  // when the rank is known
  const SardPort* handle;                       // lives as long as the session or ModelInfo
};

inline void ValueRef::write(const std::filesystem::path& path, const Port* port) const {
  check(sard_value_write(detail::utf8(path).c_str(), port != nullptr ? port->handle : nullptr,
                         handle_));
}

inline Value Value::read(const std::filesystem::path& path, const Port* port) {
  return make(sard_value_read, detail::utf8(path).c_str(),
              port != nullptr ? port->handle : nullptr);
}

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

class Options {
 public:
  Options() : handle_(detail::create<SardOptions>(sard_options_create)) {}

  SardOptions* handle() const { return handle_.get(); }

  Options& set_threads(int threads) { return set(sard_options_set_threads, threads); }
  Options& set_spinning(bool spin) { return set(sard_options_set_spinning, spin ? 1 : 0); }
  Options& set_cache_folder(const std::filesystem::path& folder) {
    return set(sard_options_set_cache_folder, detail::utf8(folder).c_str());
  }
  Options& set_cache_limit(int64_t bytes) { return set(sard_options_set_cache_limit, bytes); }
  Options& set_memory_limit(int64_t bytes) { return set(sard_options_set_memory_limit, bytes); }
  Options& set_keep_memory(bool keep) { return set(sard_options_set_keep_memory, keep ? 1 : 0); }
  Options& set_optimization(SardOptimization level) {
    return set(sard_options_set_optimization, level);
  }
  Options& set_precision(SardPrecision precision) {
    return set(sard_options_set_precision, precision);
  }
  Options& set_device(const std::string& device) {
    return set(sard_options_set_device, device.c_str());
  }
  Options& disable_pass(const std::string& name) {
    return set(sard_options_disable_pass, name.c_str());
  }
  Options& set_data_folder(const std::filesystem::path& folder) {
    return set(sard_options_set_data_folder, detail::utf8(folder).c_str());
  }
  Options& set_optimized_model_path(const std::filesystem::path& path) {
    return set(sard_options_set_optimized_model_path, detail::utf8(path).c_str());
  }
  Options& add_output(const std::string& name) {
    return set(sard_options_add_output, name.c_str());
  }
  Options& fix_dim(const std::string& name, int64_t size) {
    return set(sard_options_fix_dim, name.c_str(), size);
  }
  Options& fix_denoted_dim(const std::string& denotation, int64_t size) {
    return set(sard_options_fix_denoted_dim, denotation.c_str(), size);
  }
  Options& replace_initializer(const std::string& name, ValueRef tensor, bool must_exist = true) {
    return set(sard_options_replace_initializer, name.c_str(), tensor.handle(), must_exist ? 1 : 0);
  }
  Options& set_config_entry(const std::string& key, const std::string& value) {
    return set(sard_options_set_config_entry, key.c_str(), value.c_str());
  }
  Options& enable_profiling() { return set(sard_options_enable_profiling); }
  Options& load_plugin(const std::filesystem::path& path) {
    return set(sard_options_load_plugin, detail::utf8(path).c_str());
  }
  // `context` lives for as long as these options and their sessions.
  Options& register_ops(const SardOpTable& table, std::shared_ptr<const void> context = {}) {
    contexts_.push_back(std::move(context));
    return set(sard_options_register_ops, &table);
  }

 private:
  friend class Generator;
  friend class Session;

  template <class Setter, class... Args>
  Options& set(Setter setter, Args... args) {
    check(setter(handle(), args...));
    return *this;
  }

  std::vector<std::shared_ptr<const void>> contexts_;
  detail::Owned<SardOptions, sard_options_release> handle_;
};

using Counters = std::vector<std::pair<std::string, int64_t>>;

namespace detail {

template <class Read, class Handle>
Counters counters(Read read, const Handle* handle) {
  Counters all;
  int64_t count = 0;
  while (const char* name = read(handle, all.size(), &count)) all.emplace_back(name, count);
  return all;
}

}  // namespace detail

// Limits for runs. Any thread may set them at any time.
class RunOptions {
 public:
  RunOptions() : handle_(detail::create<SardRunOptions>(sard_run_options_create)) {}

  SardRunOptions* handle() const { return handle_.get(); }

  RunOptions& set_timeout(double seconds) {
    check(sard_run_options_set_timeout(handle(), seconds));
    return *this;
  }
  RunOptions& set_terminate(bool terminate) {
    check(sard_run_options_set_terminate(handle(), terminate ? 1 : 0));
    return *this;
  }
  RunOptions& set_keep_memory(bool keep) {
    check(sard_run_options_set_keep_memory(handle(), keep ? 1 : 0));
    return *this;
  }
  RunOptions& set_stop_check(SardStopCheck should_stop, void* user_data = nullptr) {
    check(sard_run_options_set_stop_check(handle(), should_stop, user_data));
    return *this;
  }

 private:
  detail::Owned<SardRunOptions, sard_run_options_release> handle_;
};

// The Vulkan devices, valid until this thread's next call.
inline std::span<const SardDevice> devices() {
  size_t count = 0;
  const SardDevice* first = sard_devices(&count);
  return {first, count};
}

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

struct GenerationOptions {
  double temperature = 0;  // 0 takes the likeliest token
  int64_t top_k = 0;       // 0 keeps all
  double top_p = 1;
  double repetition_penalty = 1;
  uint64_t seed = 0;
  std::optional<std::vector<int64_t>> stop_tokens = std::nullopt;  // in place of the model's
};

// A language model with its KV cache. It serves one thread at a time.
class Generator {
 public:
  explicit Generator(const std::filesystem::path& path, const Options& options = {})
      : contexts_(options.contexts_),
        handle_(detail::create<SardGenerator>(sard_generator_load, detail::utf8(path).c_str(),
                                              options.handle())) {}

  int64_t context_length() const { return sard_generator_context_length(handle_.get()); }
  Counters counters() const { return detail::counters(sard_generator_counter, handle_.get()); }

  void start(const std::vector<int64_t>& prompt, int64_t max_new_tokens,
             const GenerationOptions& options = {}) {
    start_batch({&prompt, 1}, max_new_tokens, options);
  }
  // Nothing once the sequence has ended.
  std::optional<int64_t> next(const RunOptions* options = nullptr) {
    const std::vector<int64_t> tokens = next_batch(options);
    return tokens.empty() ? std::nullopt : std::optional(tokens[0]);
  }

  void start_batch(std::span<const std::vector<int64_t>> prompts, int64_t max_new_tokens,
                   const GenerationOptions& options = {}) {
    const auto listed = [](const std::vector<int64_t>& ids) {
      return SardTokens{ids.data(), ids.size()};
    };
    std::vector<SardTokens> lists(prompts.size());
    std::ranges::transform(prompts, lists.begin(), listed);
    const SardSampling sampling = {options.temperature, options.top_k, options.top_p,
                                   options.repetition_penalty, options.seed};
    const SardTokens stops = options.stop_tokens ? listed(*options.stop_tokens) : SardTokens();
    check(sard_generator_start(handle_.get(), lists.data(), lists.size(), max_new_tokens, &sampling,
                               options.stop_tokens ? &stops : nullptr));
    sequences_ = prompts.size();
  }
  // A token for each sequence, or -1 where it has ended. Empty once all have.
  std::vector<int64_t> next_batch(const RunOptions* options = nullptr) {
    std::vector<int64_t> tokens(sequences_);
    int has_any = 0;
    check(sard_generator_next(handle_.get(), options != nullptr ? options->handle() : nullptr,
                              tokens.data(), tokens.size(), &has_any));
    if (has_any == 0) tokens.clear();
    return tokens;
  }

 private:
  std::vector<std::shared_ptr<const void>> contexts_;  // of custom operators
  detail::Owned<SardGenerator, sard_generator_release> handle_;
  size_t sequences_ = 0;
};

}  // namespace v1
}  // namespace sard
