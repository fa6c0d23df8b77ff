#include "ort/environment.h"

#include "ort/memory.h"

enum OrtLanguageProjection : int {};
enum OrtHardwareDeviceType : int { OrtHardwareDeviceType_CPU = 0 };
struct OrtHardwareDevice {};

namespace sard::ort {
namespace {

constexpr const char* kCpuProvider = "CPUExecutionProvider";

void add_pairs(Table& table) {
  table.add_plain("CreateKeyValuePairs", [](OrtKeyValuePairs** out) {
    if (out != nullptr) *out = new OrtKeyValuePairs;
  });
  table.add_release<OrtKeyValuePairs>("ReleaseKeyValuePairs");
  table.add_plain("AddKeyValuePair",
                  [](OrtKeyValuePairs* pairs, const char* key, const char* value) {
                    if (pairs != nullptr && key != nullptr && *key != '\0' && value != nullptr)
                      pairs->entries[key] = value;
                  });
  table.add_plain("RemoveKeyValuePair", [](OrtKeyValuePairs* pairs, const char* key) {
    if (pairs != nullptr && key != nullptr) pairs->entries.erase(key);
  });
  table.add_plain("GetKeyValue", [](const OrtKeyValuePairs* pairs, const char* key) {
    return pairs != nullptr && key != nullptr && pairs->entries.contains(key)
               ? pairs->entries.at(key).c_str()
               : nullptr;
  });
  table.add_plain("GetKeyValuePairs", [](const OrtKeyValuePairs* pairs, const char* const** keys,
                                         const char* const** values, size_t* count) {
    if (pairs == nullptr || keys == nullptr || values == nullptr || count == nullptr) return;
    *count = pairs->entries.size();
    if (*count > 0) {  // An empty list may be shared between threads.
      pairs->keys.resize(*count);
      pairs->values.resize(*count);
      std::ranges::transform(pairs->entries, pairs->keys.begin(),
                             [](const auto& entry) { return entry.first.c_str(); });
      std::ranges::transform(pairs->entries, pairs->values.begin(),
                             [](const auto& entry) { return entry.second.c_str(); });
    }
    *keys = pairs->keys.data();
    *values = pairs->values.data();
  });
}

const OrtKeyValuePairs* no_pairs() {
  static const OrtKeyValuePairs& none = *new OrtKeyValuePairs;
  return &none;
}

// Vulkan is not listed, since merely looking for it costs memory and spoils a later fork.
void add_providers(Table& table) {
  static constexpr OrtHardwareDevice kHardware;
  table.add("GetAvailableProviders", [](char**& names, int& count) {
    names = allocate_texts(default_allocator(), {kCpuProvider});
    count = 1;
  });
  table.add("ReleaseAvailableProviders", [](char** names, int count) {
    OrtAllocator& allocator = default_allocator();
    for (char* name : list_of(names, std::max(count, 0))) allocator.Free(&allocator, name);
    allocator.Free(&allocator, static_cast<void*>(names));
  });
  table.add("GetEpDevices", [](const OrtEnv&, const OrtEpDevice* const*& devices, size_t& count) {
    static const OrtEpDevice* const only = &cpu_device();
    devices = &only;
    count = 1;
  });
  table.add_plain("EpDevice_EpName", [](const OrtEpDevice*) { return kCpuProvider; });
  table.add_plain("EpDevice_EpVendor", [](const OrtEpDevice*) { return "Sard"; });
  table.add_plain("EpDevice_EpMetadata", [](const OrtEpDevice*) { return no_pairs(); });
  table.add_plain("EpDevice_EpOptions", [](const OrtEpDevice*) { return no_pairs(); });
  table.add_plain("EpDevice_Device", [](const OrtEpDevice*) { return &kHardware; });
  table.add_plain("EpDevice_MemoryInfo",
                  [](const OrtEpDevice*, OrtDeviceMemoryType) { return &cpu_memory(); });
  table.add_plain("HardwareDevice_Type",
                  [](const OrtHardwareDevice*) { return OrtHardwareDeviceType_CPU; });
  table.add_plain("HardwareDevice_Vendor", [](const OrtHardwareDevice*) { return ""; });
  table.add_plain("HardwareDevice_Metadata", [](const OrtHardwareDevice*) { return no_pairs(); });
}

void add_threading(Table& table) {
  table.add("CreateThreadingOptions",
            [](OrtThreadingOptions*& out) { out = new OrtThreadingOptions; });
  table.add_release<OrtThreadingOptions>("ReleaseThreadingOptions");
  table.add("SetGlobalIntraOpNumThreads",
            [](OrtThreadingOptions& options, int count) { options.threads = count; });
  table.add("SetGlobalSpinControl",
            [](OrtThreadingOptions& options, int spin) { options.spins = spin != 0; });
  table.add_ignored<OrtThreadingOptions, int>("SetGlobalInterOpNumThreads");
}

void add_logging(Table& table) {
  table.add("Logger_GetLoggingSeverityLevel",
            [](const OrtLogger& logger, OrtLoggingLevel& out) { out = logger.level; });
  table.add("Logger_LogMessage",
            [](const OrtLogger& logger, OrtLoggingLevel level, std::string message,
               std::string file, int line, std::string function) {
              if (level < logger.level) return;
              const std::string place = fmt::format("{}:{} {}", file, line, function);
              if (logger.function == nullptr)
                return fmt::print(stderr, "[{}] {}\n", place, message);
              logger.function(logger.argument, level, "onnxruntime", logger.id.c_str(),
                              place.c_str(), message.c_str());
            });
}

}  // namespace

const OrtEpDevice& cpu_device() {
  static constexpr OrtEpDevice kDevice;
  return kDevice;
}

void add_environment(Table& table) {
  using Threading = const OrtThreadingOptions&;
  table.add("CreateEnv", [](OrtLoggingLevel level, std::string id, OrtEnv*& out) {
    out = new OrtEnv{{level, std::move(id)}};
  });
  table.add("CreateEnvWithCustomLogger", [](OrtLoggingFunction function, void* argument,
                                            OrtLoggingLevel level, std::string id, OrtEnv*& out) {
    out = new OrtEnv{{level, std::move(id), function, argument}};
  });
  table.add("CreateEnvWithGlobalThreadPools",
            [](OrtLoggingLevel level, std::string id, Threading threading, OrtEnv*& out) {
              out = new OrtEnv{{level, std::move(id)}, threading};
            });
  table.add("CreateEnvWithCustomLoggerAndGlobalThreadPools",
            [](OrtLoggingFunction function, void* argument, OrtLoggingLevel level, std::string id,
               Threading threading, OrtEnv*& out) {
              out = new OrtEnv{{level, std::move(id), function, argument}, threading};
            });
  table.add_release<OrtEnv>("ReleaseEnv");
  table.add("UpdateEnvWithCustomLogLevel",
            [](OrtEnv& env, OrtLoggingLevel level) { env.logger.level = level; });
  table.add_ignored<const OrtEnv>("EnableTelemetryEvents");
  table.add_ignored<const OrtEnv>("DisableTelemetryEvents");
  table.add_ignored<const OrtEnv, OrtLanguageProjection>("SetLanguageProjection");
  table.add_plain("GetBuildInfoString", [] {
    static const std::string& text = *new std::string(fmt::format("Sard {}", sard_version()));
    return text.c_str();
  });
  add_pairs(table);
  add_providers(table);
  add_threading(table);
  add_logging(table);
}

}  // namespace sard::ort
