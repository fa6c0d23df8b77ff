#include "ort/sessions.h"

#include <fmt/chrono.h>

#include "base/output_file.h"
#include "ort/memory.h"
#include "ort/options.h"
#include "ort/types.h"

struct OrtPrepackedWeightsContainer;

struct OrtModelMetadata {
  std::map<std::string, std::string> header;
  std::map<std::string, std::string> properties;
};

namespace sard::ort {
namespace {

template <class Source>
OrtSession* load(const OrtEnv& env, const Source& source, const OrtSessionOptions* given) {
  const OrtSessionOptions& options = given != nullptr ? *given : OrtSessionOptions();
  auto made = std::make_unique<OrtSession>(OrtSession{.profile_prefix = options.profile_prefix,
                                                      .started = std::chrono::system_clock::now()});
  made->session = std::make_shared<Session>(source, options.settings(env));
  for (const Port& port : made->session->inputs())
    (port.has_default ? made->initializers : made->inputs).push_back(&port);
  for (const Port& port : made->session->outputs()) made->outputs.push_back(&port);
  return made.release();
}

OrtSession* load_bytes(const OrtEnv& env, const void* bytes, size_t size,
                       const OrtSessionOptions* options) {
  return load(env, list_of(static_cast<const std::byte*>(bytes), size), options);
}

const Port& port_at(const OrtSession::Ports& ports, size_t index) {
  if (index >= ports.size())
    refuse("index {} is out of range, since there are {}", index, ports.size());
  return *ports[index];
}

template <OrtSession::Ports OrtSession::*kPorts>
void add_ports(Table& table, std::string_view kind) {
  table.add(fmt::format("SessionGet{}Count", kind),
            [](const OrtSession& session, size_t& out) { out = (session.*kPorts).size(); });
  table.add(fmt::format("SessionGet{}Name", kind),
            [](const OrtSession& session, size_t index, OrtAllocator& allocator, char*& out) {
              out = allocate_text(allocator, port_at(session.*kPorts, index).name);
            });
  table.add(fmt::format("SessionGet{}TypeInfo", kind),
            [](const OrtSession& session, size_t index, OrtTypeInfo*& out) {
              out = new OrtTypeInfo(type_info_of(port_at(session.*kPorts, index)));
            });
  if (kPorts == &OrtSession::initializers) return;
  table.add(fmt::format("SessionGetMemoryInfoFor{}s", kind),
            [](const OrtSession&, const OrtMemoryInfo** out, size_t count) {
              std::ranges::fill(list_of(out, count), &cpu_memory());
            });
  table.add(fmt::format("SessionGetEpDeviceFor{}s", kind),
            [](const OrtSession&, const OrtEpDevice** out, size_t count) {
              std::ranges::fill(list_of(out, count), &cpu_device());
            });
}

void add_metadata(Table& table) {
  using Metadata = const OrtModelMetadata&;
  table.add("SessionGetModelMetadata", [](const OrtSession& session, OrtModelMetadata*& out) {
    OrtModelMetadata metadata;
    for (const SardEntry& entry : session.session->table(SARD_TABLE_HEADER))
      metadata.header[entry.key] = entry.value;
    for (const SardEntry& entry : session.session->table(SARD_TABLE_PROPERTIES))
      metadata.properties[entry.key] = entry.value;
    out = new OrtModelMetadata(std::move(metadata));
  });
  table.add_release<OrtModelMetadata>("ReleaseModelMetadata");
  table.add("ModelMetadataGetProducerName",
            [](Metadata model, OrtAllocator& allocator, char*& out) {
              out = allocate_text(allocator, model.header.at("producer_name"));
            });
  table.add("ModelMetadataGetGraphName", [](Metadata model, OrtAllocator& allocator, char*& out) {
    out = allocate_text(allocator, model.header.at("graph_name"));
  });
  table.add("ModelMetadataGetDomain", [](Metadata model, OrtAllocator& allocator, char*& out) {
    out = allocate_text(allocator, model.header.at("domain"));
  });
  table.add("ModelMetadataGetDescription", [](Metadata model, OrtAllocator& allocator, char*& out) {
    out = allocate_text(allocator, model.header.at("description"));
  });
  table.add("ModelMetadataGetGraphDescription",
            [](Metadata model, OrtAllocator& allocator, char*& out) {
              out = allocate_text(allocator, model.header.at("graph_description"));
            });
  table.add("ModelMetadataGetVersion", [](Metadata model, int64_t& out) {
    out = std::stoll(model.header.at("model_version"));
  });
  table.add("ModelMetadataLookupCustomMetadataMap", [](Metadata model, OrtAllocator& allocator,
                                                       std::string key, char*& out) {
    out = model.properties.contains(key) ? allocate_text(allocator, model.properties.at(key))
                                         : nullptr;
  });
  table.add("ModelMetadataGetCustomMetadataMapKeys",
            [](Metadata model, OrtAllocator& allocator, char**& out, int64_t& count) {
              std::vector<std::string> keys;
              keys.reserve(model.properties.size());
              for (const auto& [key, value] : model.properties) keys.push_back(key);
              out = allocate_texts(allocator, keys);
              count = std::ssize(keys);
            });
}

// Returns the file's path, which is empty unless the session profiles.
std::string end_profiling(OrtSession& session) {
  if (!session.profile_prefix) return "";
  const auto now = std::chrono::system_clock::now();
  std::string path = fmt::format("{}_{:%F_%H-%M-%S}_{:06}.json", *session.profile_prefix,
                                 fmt::localtime(std::chrono::system_clock::to_time_t(now)),
                                 now.time_since_epoch() / std::chrono::microseconds(1) % 1'000'000);
  OutputFile file(path_of(path));
  file.append(session.session->take_profile());
  file.commit();
  session.profile_prefix.reset();
  return path;
}

}  // namespace

void add_sessions(Table& table) {
  using Settings = const OrtSessionOptions*;
  table.add("CreateSession", [](const OrtEnv& env, std::filesystem::path path, Settings options,
                                OrtSession*& out) { out = load(env, path, options); });
  table.add("CreateSessionFromArray",
            [](const OrtEnv& env, const void* bytes, size_t size, Settings options,
               OrtSession*& out) { out = load_bytes(env, bytes, size, options); });
  table.add(
      "CreateSessionWithPrepackedWeightsContainer",
      [](const OrtEnv& env, std::filesystem::path path, Settings options,
         OrtPrepackedWeightsContainer*, OrtSession*& out) { out = load(env, path, options); });
  table.add("CreateSessionFromArrayWithPrepackedWeightsContainer",
            [](const OrtEnv& env, const void* bytes, size_t size, Settings options,
               OrtPrepackedWeightsContainer*,
               OrtSession*& out) { out = load_bytes(env, bytes, size, options); });
  table.add_plain("ReleaseSession", [](OrtSession* session) {
    const std::unique_ptr<OrtSession> owned(session);
    try {
      if (owned) end_profiling(*owned);
    } catch (const std::exception& error) {
      fmt::print(stderr, "Sard: {}\n", error.what());
    }
  });
  add_ports<&OrtSession::inputs>(table, "Input");
  add_ports<&OrtSession::outputs>(table, "Output");
  add_ports<&OrtSession::initializers>(table, "OverridableInitializer");
  add_metadata(table);
  table.add("SessionEndProfiling", [](OrtSession& session, OrtAllocator& allocator, char*& out) {
    out = allocate_text(allocator, end_profiling(session));
  });
  table.add("SessionGetProfilingStartTimeNs", [](const OrtSession& session, uint64_t& out) {
    out = session.started.time_since_epoch() / std::chrono::nanoseconds(1);
  });
}

}  // namespace sard::ort
