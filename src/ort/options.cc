#include "ort/options.h"

#include "ort/memory.h"

enum GraphOptimizationLevel : int {};

sard::Options OrtSessionOptions::settings(const OrtEnv& env) const {
  sard::Options options;
  options.set_threads(has_own_threads ? threads : env.threading.threads)
      .set_spinning(has_own_threads || env.threading.spins);
  options.set_optimization(optimization)
      .set_keep_memory(keeps_memory)
      .set_device(device)
      .set_optimized_model_path(optimized_path);
  if (profile_prefix) options.enable_profiling();
  for (const auto& [key, value] : entries) options.set_config_entry(key, value);
  for (const auto& [name, size] : named_dims) options.fix_dim(name, size);
  for (const auto& [name, size] : denoted_dims) options.fix_denoted_dim(name, size);
  for (const Initializer& given : initializers)
    options.replace_initializer(given.name, given.tensor->value, given.is_required);
  const auto custom =
      std::make_shared<sard::ort::CustomOperators>(domains, logger.value_or(env.logger));
  for (const SardOpTable& table : custom->tables()) options.register_ops(table, custom);
  return options;
}

namespace sard::ort {
namespace {

using Settings = OrtSessionOptions;

void add_initializer(Settings& options, const char* name, const OrtValue* value, bool is_required) {
  tensor_in(*required(value));
  if (std::ranges::count(options.initializers, required(name), &Settings::Initializer::name) > 0)
    refuse("an initializer named '{}' has been added already", name);
  options.initializers.push_back({name, std::make_shared<OrtValue>(value->shared()), is_required});
}

void add_entries(Table& table) {
  table.add("AddSessionConfigEntry", [](Settings& options, std::string key, std::string value) {
    if (key.empty()) refuse("a config entry needs a key");
    Options().set_config_entry(key, value);
    options.entries[key] = std::move(value);
  });
  table.add("HasSessionConfigEntry", [](const Settings& options, std::string key, int& out) {
    out = options.entries.contains(key) ? 1 : 0;
  });
  table.add("GetSessionConfigEntry",
            [](const Settings& options, std::string key, char* value, size_t& size) {
              if (!options.entries.contains(key)) refuse("no config entry has the key '{}'", key);
              copy_out(options.entries.at(key), value, size);
            });
  table.add("GetSessionOptionsConfigEntries", [](const Settings& options, OrtKeyValuePairs*& out) {
    out = new OrtKeyValuePairs{options.entries};
  });
}

void add_devices(Table& table) {
  table.add("SessionOptionsAppendExecutionProvider",
            [](Settings& options, std::string name, const char* const* keys,
               const char* const* values, size_t count) {
              if (name == "CPU" || name == "CPUExecutionProvider") return;
              if (name != "Vulkan" && name != "VulkanExecutionProvider")
                refuse("Sard has no provider '{}'; it has CPU and Vulkan", name);
              std::string device = "vulkan";
              for (size_t index = 0; index < count; ++index) {
                if (required(required(keys)[index]) == std::string_view("device_id"))
                  device = fmt::format("vulkan:{}", required(required(values)[index]));
              }
              Options().set_device(device);
              options.device = device;
            });
  table.add("SessionOptionsAppendExecutionProvider_V2",
            [](Settings&, OrtEnv&, const OrtEpDevice* const* devices, size_t count,
               const char* const*, const char* const*, size_t) {
              if (count != 1 || *required(devices) != &cpu_device())
                refuse("give the one device that GetEpDevices lists");
            });
}

void add_without_effect(Table& table) {
  table.add("EnableMemPattern", [](Settings& options) { options.has_memory_pattern = true; });
  table.add("DisableMemPattern", [](Settings& options) { options.has_memory_pattern = false; });
  table.add("GetMemPatternEnabled",
            [](const Settings& options, int& out) { out = options.has_memory_pattern ? 1 : 0; });
  table.add("SetSessionExecutionMode", [](Settings& options, ExecutionMode mode) {
    if (mode != 0 && mode != 1) refuse("{} is not an execution mode", static_cast<int>(mode));
    options.mode = mode;
  });
  table.add("GetSessionExecutionMode",
            [](const Settings& options, ExecutionMode& out) { out = options.mode; });
  table.add_ignored<Settings, int>("SetInterOpNumThreads");
  table.add_ignored<Settings, const char*>("SetSessionLogId");
  table.add_ignored<Settings, int>("SetSessionLogVerbosityLevel");
  table.add_ignored<Settings, int>("SetSessionLogSeverityLevel");
  table.add_ignored<Settings, bool>("SetDeterministicCompute");  // It always is.
}

}  // namespace

void add_options(Table& table) {
  table.add("CreateSessionOptions", [](Settings*& out) { out = new Settings; });
  table.add("CloneSessionOptions",
            [](const Settings& options, Settings*& out) { out = new Settings(options); });
  table.add_release<Settings>("ReleaseSessionOptions");
  table.add("SetIntraOpNumThreads", [](Settings& options, int count) {
    Options().set_threads(count);
    options.threads = count;
  });
  table.add("DisablePerSessionThreads", [](Settings& options) { options.has_own_threads = false; });
  table.add("SetSessionGraphOptimizationLevel",
            [](Settings& options, GraphOptimizationLevel level) {
              if (level < 0 || (level > 3 && level != 99))
                refuse("{} is not an optimization level", static_cast<int>(level));
              options.optimization = std::min<SardOptimization>(level, SARD_OPTIMIZE_ALL);
            });
  table.add("SetOptimizedModelFilePath", [](Settings& options, std::filesystem::path path) {
    if (path.extension() == ".ort")
      lack("Sard cannot write the .ort format; end the file's name in .onnx");
    options.optimized_path = std::move(path);
  });
  table.add("EnableProfiling", [](Settings& options, std::filesystem::path prefix) {
    options.profile_prefix = utf8_of(prefix);
  });
  table.add("DisableProfiling", [](Settings& options) { options.profile_prefix.reset(); });
  table.add("EnableCpuMemArena", [](Settings& options) { options.keeps_memory = true; });
  table.add("DisableCpuMemArena", [](Settings& options) { options.keeps_memory = false; });
  table.add("AddFreeDimensionOverride",
            [](Settings& options, std::string denotation, int64_t size) {
              options.denoted_dims[denotation] = size;
            });
  table.add(
      "AddFreeDimensionOverrideByName",
      [](Settings& options, std::string name, int64_t size) { options.named_dims[name] = size; });
  table.add("AddInitializer", [](Settings& options, const char* name, const OrtValue* value) {
    add_initializer(options, name, value, false);
  });
  table.add("AddExternalInitializers", [](Settings& options, const char* const* names,
                                          const OrtValue* const* values, size_t count) {
    for (size_t index = 0; index < count; ++index)
      add_initializer(options, required(names)[index], required(values)[index], true);
  });
  table.add("SetUserLoggingFunction",
            [](Settings& options, OrtLoggingFunction function, void* argument) {
              options.logger = {.function = function, .argument = argument};
            });
  add_entries(table);
  add_devices(table);
  add_without_effect(table);
}

}  // namespace sard::ort

// Java's and Node's bindings link against this.
extern "C" SARD_API OrtStatus* OrtSessionOptionsAppendExecutionProvider_CPU(
    OrtSessionOptions* options, int use_arena) try {
  sard::ort::required(options)->keeps_memory = use_arena != 0;
  return nullptr;
} catch (...) {
  return sard::ort::status_of_exception();
}
