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
    offload_ = vulkan::offload(graph, *device_, precision == Precision::kFloat16, counters_);
    return;
  }
  for (const NodeId id : graph.sorted_nodes())
    offload_.placement.push_back(
        {graph.node(id).name, graph.node(id).op_type, false, "no GPU is selected"});
}

Value SessionDevice::admit(size_t input, const Value& tensor) const {
  if (has_regions() && offload_.takes_device_input[input] &&
      tensor.device_data()->device() == name_)
    return tensor;
  const Tensor on_host = tensor.device_data()->download();
  ++counters_.downloads;
  counters_.downloaded_bytes += on_host.byte_size();
  return on_host;
}

Tensor SessionDevice::wishes(std::span<const size_t> device_outputs, size_t output_count) {
  Tensor stays = Tensor::zeros(DType::kBool, {static_cast<int64_t>(output_count)});
  for (const size_t output : device_outputs) stays.data<bool>()[output] = true;
  return stays;
}

void SessionDevice::check_device_outputs(std::span<const size_t> device_outputs,
                                         size_t output_count) const {
  for (const size_t output : device_outputs) {
    SARD_REQUIRE(device_, ErrorCode::kInvalidArgument,
                 "an output cannot stay on a GPU, because the session was loaded for the CPU");
    SARD_REQUIRE(output < output_count, ErrorCode::kInvalidArgument,
                 "output {} is to stay on the device, but the model has {}", output, output_count);
  }
}

void SessionDevice::deliver(std::span<const size_t> device_outputs,
                            std::span<Value> results) const {
  for (const size_t output : device_outputs) {
    Value& result = results[output];
    if (!result.is_tensor() || !vulkan::is_device_type(result.tensor().type())) continue;
    ++counters_.uploads;
    counters_.uploaded_bytes += result.tensor().byte_size();
    result = vulkan::upload(result.tensor(), device_.value());
  }
}

}  // namespace sard
