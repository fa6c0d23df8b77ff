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
size_t present_of(const Model& model, const Port& past, size_t position) {
  constexpr std::string_view kPast = "past_key_values";
  if (past.name.starts_with(kPast))
    return required_port(model.outputs, "present" + past.name.substr(kPast.size()), "output");
  SARD_REQUIRE(position < model.outputs.size(), ErrorCode::kInvalidArgument,
               "the model is no decoder: no output continues its input '{}'", past.name);
  return position;
}

bool is_buffer(const Graph& graph, const DecoderPorts::Cache& cache) {
  const NodeId writer = graph.value(graph.outputs()[cache.present]).producer;
  const std::vector<Use>& readers = graph.value(graph.inputs()[cache.past]).uses;
  return writer != kNoNode && graph.node(writer).is("GroupQueryAttention", kMicrosoftDomain) &&
         readers.size() == 1 && readers[0].node == writer;
}

ValueId add_cast(Graph& graph, ValueId from, ValueId to, DType type) {
  graph.add_node({.op_type = "Cast",
                  .opset = 13,
                  .attributes = {{"to", static_cast<int64_t>(type)}},
                  .inputs = {from},
                  .outputs = {to}});
  return to;
}

void replace_output(Model& model, size_t position, ValueId value, DType type) {
  std::vector<ValueId> outputs = model.graph.outputs();
  outputs[position] = add_cast(model.graph, value, model.graph.add_value(), type);
  model.graph.set_outputs(std::move(outputs));
  model.outputs[position] = {.name = model.outputs[position].name};
}

}  // namespace

DecoderPorts::DecoderPorts(const Model& model, int64_t head_size)
    : tokens(required_port(model.inputs, "input_ids", "input")),
      mask(position_of(model.inputs, "attention_mask")),
      positions(position_of(model.inputs, "position_ids")),
      uses_cache(position_of(model.inputs, "use_cache_branch")),
      logits(position_of(model.outputs, "logits").value_or(0)) {
  for (size_t input = 0; input < model.inputs.size(); ++input) {
    const Port& port = model.inputs[input];
    if (input == tokens || input == mask || input == positions || input == uses_cache ||
        port.default_value) {
      continue;
    }
    const std::optional<Dims>& shape = port.info.shape;
    const bool is_cache = port.name.starts_with("past") && port.info.type.is_tensor() &&
                          kFloatTypes.contains(port.info.type.element) && shape &&
                          shape->rank() == 4 && (*shape)[1].known() && !(*shape)[2].known() &&
                          ((*shape)[3].known() || head_size > 0);
    SARD_REQUIRE(is_cache, ErrorCode::kInvalidArgument,
                 "the model is no decoder that Sard can drive: its input '{}' is neither tokens, a "
                 "mask, positions, nor a cache of [batch, heads, any length, depth]",
                 port.name);
    caches.push_back({input, present_of(model, port, logits + 1 + caches.size()),
                      (*shape)[1].value(), (*shape)[3].known() ? (*shape)[3].value() : head_size});
  }
  SARD_REQUIRE(!caches.empty(), ErrorCode::kInvalidArgument,
               "the model is no decoder with a KV cache: it has no input named "
               "'past_key_values...'; optimum exports one for the task text-generation-with-past");
  has_buffers = mask && std::ranges::all_of(caches, [&](const Cache& cache) {
                  return is_buffer(model.graph, cache);
                });
}

void keep_last_logits(Model& model, const DecoderPorts& ports) {
  Graph& graph = model.graph;
  const auto number = [&](int64_t value) {
    return graph.add_constant(Tensor::scalar(value).reshaped({1}));
  };
  const ValueId last = graph.add_value();
  graph.add_node(
      {.op_type = "Slice",
       .opset = 13,
       .inputs = {graph.outputs()[ports.logits], number(-1), number(INT64_MAX), number(1)},
       .outputs = {last}});
  replace_output(model, ports.logits, last, DType::kFloat32);
}

void halve_caches(Model& model, const DecoderPorts& ports) {
  Graph& graph = model.graph;
  for (const DecoderPorts::Cache& cache : ports.caches) {
    DType& type = model.inputs[cache.past].info.type.element;
    if (type != DType::kFloat32) continue;
    type = DType::kFloat16;
    const ValueId wide = std::exchange(graph.inputs()[cache.past], graph.add_value());
    add_cast(graph, graph.inputs()[cache.past], wide, DType::kFloat32);
    replace_output(model, cache.present, graph.outputs()[cache.present], DType::kFloat16);
  }
}

}  // namespace sard
