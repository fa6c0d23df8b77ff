#include "vulkan/encoding/encoder.h"

#include <numeric>

namespace sard::vulkan {
namespace {

constexpr const char* kTooLargeToBind = "a tensor is larger than the device can bind";

}  // namespace

bool Encoder::has_work() const {
  return std::ranges::any_of(call_.outputs, [](const Value* output) {
    return output != nullptr && output->tensor().size() > 0;
  });
}

const Call& Encoder::prepare_on_cpu() {
  PrepareContext context(call_);
  cpu_operator_.prepare(context);
  return call_;
}

void Encoder::launch(const Launch& launch) {
  if (launch.groups == 0) return;
  const auto& [x, y, z] = limits_.groups;
  // Shaders number their threads in 32 bits.
  if (launch.groups > INT32_MAX / codes::kGroupThreads ||
      ceil_div(launch.groups, x) > int64_t{y} * z)
    throw Unfit{"it needs more workgroups than the device can start"};
  if (launch.loop_iterations > limits_.loop_iterations)
    throw Unfit{"its loops are too long for the device"};
  for (const Span& span : launch.bindings) {
    if (span.size > limits_.binding_words) throw Unfit{kTooLargeToBind};
    SARD_REQUIRE(span.size == 0 || span.offset % limits_.alignment_words == 0, ErrorCode::kInternal,
                 "shader '{}' has a misaligned binding", launch.shader);
  }
  add(launch);
}

std::vector<Part> Encoder::parts(int64_t units, std::span<const int64_t> unit_words) const {
  const int64_t alignment = limits_.alignment_words;
  int64_t most = units;
  int64_t step = 1;  // Each part must start where a binding can.
  for (const int64_t words : unit_words) {
    if (words == 0) continue;
    most = std::min(most, limits_.binding_words / words);
    step = std::max(step, alignment / std::gcd(alignment, words));
  }
  if (most == units) return {{0, units}};
  most -= most % step;
  if (most == 0) throw Unfit{kTooLargeToBind};
  std::vector<Part> list;
  for (int64_t first = 0; first < units; first += most)
    list.push_back({first, std::min(most, units - first)});
  return list;
}

}  // namespace sard::vulkan
