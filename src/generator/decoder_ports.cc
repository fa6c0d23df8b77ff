#include "generator/decoder_ports.h"

#include <algorithm>

namespace sard {
namespace {

std::optional<size_t> position_of(const std::vector<Port>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found != ports.end() ? std::optional<size_t>(found - ports.begin()) : std::nullopt;
}

size_t required_port(const std::vector<Port>& ports, std::string_view name, std::string_view kind) {
  const std::optional<size_t> position = position_of(ports, name);
  SARD_REQUIRE(position, ErrorCode::kInvalidArgument,
               "the model is no decoder: it has no {} named '{}'", kind, name);
  return *position;
}

// By name, or else as the output that is as far behind the logits.
size_t present_of(const std::vector<Port>& outputs, const Port& past, size_t position) {
  for (const std::string_view prefix : {"past_key_values", "past"}) {
    if (!past.name.starts_with(prefix)) continue;
    if (const auto found = position_of(outputs, "present" + past.name.substr(prefix.size())))
      return *found;
  }
  SARD_REQUIRE(position < outputs.size(), ErrorCode::kInvalidArgument,
               "the model is no decoder: no output continues its input '{}'", past.name);
  return position;
}

std::optional<DecoderPorts::Cache> as_cache(const Port& port, int64_t head_size) {
  using enum DecoderPorts::Cache::Kind;
  if (!port.name.starts_with("past") || !port.info.type.is_tensor() ||
      !kFloatTypes.contains(port.info.type.element) || !port.info.shape ||
      port.info.shape->rank() < 2) {
    return std::nullopt;
  }
  Dims shape = *port.info.shape;
  shape[0] = 1;
  const bool grows = shape.rank() == 4 && !shape[2].known();
  if (grows) shape[2] = 0;
  if (grows && !shape[3].known() && head_size > 0) shape[3] = head_size;
  const bool is_named_cache = port.name.ends_with("key") || port.name.ends_with("value");
  if (!std::ranges::all_of(shape, &Dim::known) || (is_named_cache && !grows)) return std::nullopt;
  const bool is_buffer = std::ranges::count(port.dim_denotations, kBufferDenotation) > 0;
  return DecoderPorts::Cache{.kind = !grows      ? kState
                                     : is_buffer ? kBuffer
                                                 : kCopied,
                             .shape = to_shape(shape)};
}

}  // namespace

DecoderPorts::DecoderPorts(const std::vector<Port>& inputs, const std::vector<Port>& outputs,
                           int64_t head_size)
    : tokens(required_port(inputs, "input_ids", "input")),
      mask(position_of(inputs, "attention_mask")),
      positions(position_of(inputs, "position_ids")),
      uses_cache(position_of(inputs, "use_cache_branch")),
      past_lengths(position_of(inputs, kPastLengths)),
      past_length(position_of(inputs, kPastLength)),
      last_keys(position_of(inputs, kLastKeys)),
      capacity(position_of(inputs, kCapacity)),
      logits(position_of(outputs, "logits").value_or(0)) {
  for (size_t input = 0; input < inputs.size(); ++input) {
    const Port& port = inputs[input];
    if (input == tokens || input == mask || input == positions || input == uses_cache ||
        input == past_lengths || input == past_length || input == last_keys || input == capacity ||
        port.name.ends_with(kShapeSuffix) || port.default_value) {
      continue;
    }
    std::optional<Cache> cache = as_cache(port, head_size);
    SARD_REQUIRE(
        cache, ErrorCode::kInvalidArgument,
        "the model is no decoder that Sard can drive: its input '{}' is neither tokens, a "
        "mask, positions, a recurrent state, nor a cache of [batch, heads, any length, depth]",
        port.name);
    cache->past = input;
    cache->present = present_of(outputs, port, logits + 1 + caches.size());
    cache->past_shape = position_of(inputs, port.name + std::string(kShapeSuffix));
    cache->present_shape =
        position_of(inputs, outputs[cache->present].name + std::string(kShapeSuffix));
    caches.push_back(std::move(*cache));
  }
  SARD_REQUIRE(!caches.empty(), ErrorCode::kInvalidArgument,
               "the model is no decoder with a KV cache: it has no input named "
               "'past_key_values...'; optimum exports one for the task text-generation-with-past");
}

bool DecoderPorts::has(Cache::Kind kind) const {
  return std::ranges::find(caches, kind, &Cache::kind) != caches.end();
}

// A model that takes its positions from the cache's shape would give all the longest one's.
bool DecoderPorts::takes_batches() const {
  return !has(Cache::Kind::kCopied) && !past_length && (!past_lengths || (mask && positions));
}

}  // namespace sard
