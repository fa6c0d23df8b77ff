#include "session/session_device.h"

#include <charconv>

#include "passes/pipeline.h"

namespace sard {

DeviceId find_device(std::string_view name) {
  if (name == "cpu") return std::nullopt;
  if (name == "vulkan") return vulkan::choose_device(std::nullopt);
  constexpr std::string_view kPrefix = "vulkan:";
  const char* end = name.data() + name.size();
  int number = -1;
  const bool is_numbered = name.starts_with(kPrefix) &&
                           std::from_chars(name.data() + kPrefix.size(), end, number).ptr == end;
  SARD_REQUIRE(is_numbered && number >= 0, ErrorCode::kInvalidArgument,
               "'{}' is not a device; give cpu, vulkan or vulkan:N", name);
  return vulkan::choose_device(number);
}

std::string device_name(DeviceId device) {
  return device ? fmt::format("vulkan:{}", *device) : "cpu";
}

Value copy_to_device(const Value& tensor, DeviceId device) {
  const DeviceData* data = tensor.device_data();
  SARD_REQUIRE(data != nullptr || tensor.is_tensor(), ErrorCode::kInvalidArgument,
               "only a tensor can be copied between devices, but the value is {}",
               to_string(tensor));
  if ((data != nullptr ? data->device() : "cpu") == device_name(device)) return tensor;
  const Tensor on_host = data != nullptr ? data->download() : tensor.tensor();
  return device ? vulkan::upload(on_host, *device) : Value(on_host);
}

SessionDevice::SessionDevice(DeviceId device, std::shared_ptr<const vulkan::Tuning> tuning,
                             const cache::Settings& cache)
    : device_(device), name_(device_name(device)), tuning_(std::move(tuning)) {
  using vulkan::Tuning;
  if (!device || tuning_) return;
  const bool has_cache = os::kKeepsFiles && !cache.folder_or_default().empty();
  tuning_ = std::make_shared<Tuning>(
      has_cache ? Tuning::read(Tuning::path_in(cache::Folder(cache).path(), *device)) : Tuning());
}

void SessionDevice::lower(Graph& graph, PassContext& context,
                          std::vector<std::string> disabled) const {
  if (device_) {
    for (std::string& name : lowering_passes_besides(vulkan::lowering_passes()))
      disabled.push_back(std::move(name));
  }
  sard::lower(graph, context, disabled);
}

void SessionDevice::place(Graph& graph, Precision precision) {
  if (device_) {
    offload_ =
        vulkan::offload(graph, *device_, precision == Precision::kFloat16, *tuning_, counters_);
    return;
  }
  for (const NodeId id : graph.sorted_nodes())
    offload_.placement.push_back(
        {graph.node(id).name, graph.node(id).op_type, false, "no GPU is selected"});
}

Value SessionDevice::admit(size_t input, const Value& tensor) const {
  if (takes_device_input(input) && tensor.device_data()->device() == name_) return tensor;
  const Tensor on_host = tensor.device_data()->download();
  ++counters_.downloads;
  counters_.downloaded_bytes += on_host.byte_size();
  return on_host;
}

Tensor SessionDevice::output_mask(std::span<const BoundOutput> outputs, size_t output_count) {
  Tensor mask = Tensor::zeros(DType::kBool, {static_cast<int64_t>(output_count)});
  // An output that is wanted on both sides is made on the CPU, and uploaded.
  for (const bool on_device : {true, false}) {
    for (const BoundOutput& output : outputs) {
      if (output.on_device == on_device) mask.data<bool>()[output.index] = on_device;
    }
  }
  return mask;
}

void SessionDevice::upload_results(std::span<const BoundOutput> outputs,
                                   std::span<Value> results) const {
  for (size_t position = 0; position < outputs.size(); ++position) {
    Value& result = results[position];
    if (!outputs[position].on_device || !result.is_tensor() ||
        !vulkan::is_device_type(result.tensor().type()))
      continue;
    ++counters_.uploads;
    counters_.uploaded_bytes += result.tensor().byte_size();
    result = vulkan::upload(result.tensor(), device_.value());
  }
}

}  // namespace sard
