// Devices, the tensors that lie on them, and what a session has put there.
#include "capi/counters.h"
#include "capi/sessions.h"
#include "capi/status.h"
#include "capi/values.h"

using namespace sard;
using namespace sard::capi;

static_assert(static_cast<SardKind>(Value::Kind::kDeviceTensor) == SARD_DEVICE_TENSOR);

namespace {

const vulkan::NodePlacement* placed_node(const SardSession* session, size_t index) {
  return index < sard_session_node_count(session) ? &session->session.device().placement()[index]
                                                  : nullptr;
}

}  // namespace

const SardDevice* sard_devices(size_t* count) {
  thread_local vulkan::DeviceList list;
  thread_local std::vector<std::string> ids;
  thread_local std::vector<SardDevice> entries;
  entries.clear();
  guarded([&] {
    list = vulkan::list_devices();
    ids.resize(list.devices.size());
    for (int index = 0; index < std::ssize(ids); ++index) {
      const vulkan::DeviceDescription& device = list.devices[index];
      ids[index] = device_name(index);
      entries.push_back({ids[index].c_str(), device.name.c_str(), device.kind.c_str(),
                         device.memory_bytes,
                         device.problem.empty() ? nullptr : device.problem.c_str()});
    }
  });
  if (count != nullptr) *count = entries.size();
  return entries.data();
}

SardStatus sard_options_set_device(SardOptions* options, const char* device) {
  return guarded([&] {
    required(options, "options")->session.device = find_device(required(device, "device"));
  });
}

SardStatus sard_tensor_copy_to(const SardValue* tensor, const char* device, SardValue** copy) {
  return create(copy, [&] {
    return new_handle(copy_to_device(*unwrap(required(tensor, "tensor")),
                                     find_device(required(device, "device"))));
  });
}

const char* sard_value_device(const SardValue* value) {
  if (value == nullptr) return nullptr;
  const DeviceData* data = unwrap(value)->device_data();
  return data != nullptr ? data->device().data() : "cpu";  // A device's name is a whole string.
}

const char* sard_session_device(const SardSession* session) {
  return session != nullptr ? session->session.device().name().c_str() : nullptr;
}

size_t sard_session_node_count(const SardSession* session) {
  return session != nullptr ? session->session.device().placement().size() : 0;
}

const char* sard_session_node_name(const SardSession* session, size_t index) {
  const vulkan::NodePlacement* node = placed_node(session, index);
  return node != nullptr ? node->node.c_str() : nullptr;
}

const char* sard_session_node_op(const SardSession* session, size_t index) {
  const vulkan::NodePlacement* node = placed_node(session, index);
  return node != nullptr ? node->op.c_str() : nullptr;
}

const char* sard_session_node_device(const SardSession* session, size_t index) {
  const vulkan::NodePlacement* node = placed_node(session, index);
  return node == nullptr ? nullptr : node->on_device ? "vulkan" : "cpu";
}

const char* sard_session_node_reason(const SardSession* session, size_t index) {
  const vulkan::NodePlacement* node = placed_node(session, index);
  return node != nullptr ? node->reason.c_str() : nullptr;
}

const char* capi::read_counter(const Session& session, size_t index, int64_t* count) {
  using vulkan::Counters;
  static constexpr std::pair<const char*, std::atomic<int64_t> Counters::*> kCounters[] = {
      {"uploads", &Counters::uploads},           {"uploaded_bytes", &Counters::uploaded_bytes},
      {"downloads", &Counters::downloads},       {"downloaded_bytes", &Counters::downloaded_bytes},
      {"weight_bytes", &Counters::weight_bytes}, {"submissions", &Counters::submissions},
      {"recordings", &Counters::recordings},     {"dispatches", &Counters::dispatches},
      {"barriers", &Counters::barriers},         {"cpu_fallbacks", &Counters::cpu_fallbacks}};
  if (index >= std::size(kCounters)) return nullptr;
  if (count != nullptr) *count = session.device().counters().*kCounters[index].second;
  return kCounters[index].first;
}

const char* sard_session_counter(const SardSession* session, size_t index, int64_t* count) {
  return session != nullptr ? read_counter(session->session, index, count) : nullptr;
}
