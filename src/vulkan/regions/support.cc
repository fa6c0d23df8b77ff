#include "vulkan/regions/support.h"

#include <map>

#include "ops/builtin.h"

namespace sard::vulkan {
namespace {

const KernelDef& find_definition(const Node& node) {
  using Definitions = std::map<std::pair<std::string_view, std::string_view>, KernelDef>;
  static const Definitions& definitions = *[] {
    auto* all = new Definitions;  // Never destroyed: loads may be in flight at exit.
    for (const KernelDef& definition : all_kernels())
      all->emplace(std::pair(definition.domain, definition.name), definition);
    return all;
  }();
  const auto builtin = builtin_registry().find(node.domain, node.op_type, node.opset);
  if (!builtin || &builtin->definition != &node.signature->definition)
    throw Unfit{"it is a custom operator"};
  const auto definition = definitions.find({node.domain, node.op_type});
  if (definition == definitions.end()) throw Unfit{"it has no GPU kernel"};
  return definition->second;
}

void check_definition(const Graph& graph, const Node& node, const KernelDef& definition,
                      const Support& support) {
  const std::string known = fmt::format(" {} ", definition.attributes);
  for (const auto& [name, value] : node.attributes.entries()) {
    if (known.find(fmt::format(" {} ", name)) == std::string::npos)
      throw Unfit{fmt::format("its GPU kernel does not know attribute '{}'", name)};
  }
  const auto check_type = [&](ValueId id) {
    const Type& type = graph.value(id).info.type;
    if (!type.is_tensor() || !definition.types.contains(type.element))
      throw Unfit{fmt::format("its GPU kernel takes no {}", type)};
  };
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index] == kAbsent) continue;
    if (index >= definition.inputs)
      throw Unfit{fmt::format("its GPU kernel has no input {}", index)};
    if (!support.host_reads(index)) check_type(node.inputs[index]);
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index] == kAbsent) continue;
    if (index >= definition.outputs)
      throw Unfit{fmt::format("its GPU kernel has no output {}", index)};
    check_type(node.outputs[index]);
  }
}

std::unique_ptr<Kernel> create_kernel(const Graph& graph, const Node& node,
                                      const KernelDef& definition) {
  std::vector<ValueInfo> inputs;
  std::vector<Type> types;
  for (const ValueId id : node.inputs) {
    inputs.push_back(id == kAbsent ? ValueInfo() : graph.value(id).info);
    types.push_back(inputs.back().type);
  }
  return definition.create(
      {{node.signature->definition, node.opset, node.attributes, types, node.outputs.size(), {}},
       *node.op,
       inputs,
       graph.value(node.output(0)).info.type.element});
}

// Takes a kernel through packing and encoding, with nothing behind its spans.
class Rehearsal final : public Packer, public Encoder {
 public:
  Rehearsal(const Graph& graph, const Node& node, Call& call, const Target& target)
      : Packer(graph, node, target), Encoder(call, *node.op, target) {}

  Span pack(size_t, const std::string&, int64_t words, FunctionRef<void(uint32_t*)>) override {
    return temporary(words);
  }

  Span source(size_t index) override { return has_input(index) ? table(input(index)) : Span(); }
  Span target(size_t index) override { return table(output(index)); }
  Span table(Tensor tensor) override { return temporary(word_count(tensor)); }
  Span status() override { return temporary(1); }
  Span temporary(int64_t words) override {
    require_allocatable(words, limits());
    return {&nowhere_, 0, words};
  }

 private:
  void add(const Launch& /*launch*/) override {}

  Place nowhere_;
};

void rehearse(const Graph& graph, const Node& node, const Support& support, const Target& target) {
  std::deque<Value> values;
  bool is_settled = true;
  const auto operand = [&](ValueId id, bool needs_elements) -> Value* {
    if (id == kAbsent) return nullptr;
    const GraphValue& value = graph.value(id);
    if (value.constant) return &values.emplace_back(*value.constant);
    is_settled &= !needs_elements && value.info.shape && all_known(*value.info.shape);
    if (!is_settled) return nullptr;
    return &values.emplace_back(
        Tensor::borrow(value.info.type.element, to_shape(*value.info.shape), nullptr));
  };
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  for (const ValueId id : node.inputs)
    inputs.push_back(operand(id, support.host_reads(inputs.size())));
  for (const ValueId id : node.outputs) outputs.push_back(operand(id, false));
  Call call = {inputs, outputs};
  Rehearsal rehearsal(graph, node, call, target);
  support.kernel->pack(rehearsal);
  if (is_settled && rehearsal.has_work()) support.kernel->encode(rehearsal);
}

}  // namespace

Support find_support(const Graph& graph, const Node& node, const Target& target) {
  const KernelDef& definition = find_definition(node);
  Support support = {.host_inputs =
                         node.signature->definition.shape_inputs | definition.host_inputs};
  check_definition(graph, node, definition, support);
  if (definition.create == nullptr) return support;
  support.kernel = create_kernel(graph, node, definition);
  try {
    rehearse(graph, node, support, target);
  } catch (const Error& error) {
    throw Unfit{error.what()};
  }
  return support;
}

}  // namespace sard::vulkan
