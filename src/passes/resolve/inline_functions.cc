#include "passes/passes.h"

#include <unordered_map>

#include "ir/limits.h"
#include "passes/resolve/early_facts.h"
#include "passes/resolve/function_table.h"

namespace sard {
namespace {

class Destination;

// A value in one of the graphs that are being built.
struct Operand {
  Destination* home = nullptr;
  ValueId id = kAbsent;
  EarlyFacts facts = {.absent = true};
};

// A graph that is being built.
class Destination {
 public:
  Destination(Graph& graph, Destination* outer) : graph_(graph), outer_(outer) {}

  Graph& graph() const { return graph_; }
  const std::vector<ValueId>& captured() const { return captured_; }

  // A value that stands for `original`.
  Operand add_like(const GraphValue& original, std::string name, const EarlyFacts& facts) {
    const ValueId id = graph_.add_value(std::move(name));
    graph_.value(id).declared = original.declared;
    if (original.constant) graph_.set_constant(id, *original.constant);
    return {this, id, facts};
  }

  // The operand's id here. One from an outer graph is captured on its first use.
  ValueId import(const Operand& operand) {
    if (operand.home == this || operand.id == kAbsent) return operand.id;
    const ValueId outer_id = outer_->import(operand);
    const auto [entry, is_new] = captures_.try_emplace(outer_id, graph_.value_count());
    if (is_new) {
      const GraphValue& outer = outer_->graph_.value(outer_id);
      graph_.inputs().push_back(graph_.add_value(outer.name));
      graph_.value(entry->second).declared = outer.declared;
      captured_.push_back(outer_id);
    }
    return entry->second;
  }

 private:
  Graph& graph_;
  Destination* outer_;
  std::unordered_map<ValueId, ValueId> captures_;
  std::vector<ValueId> captured_;
};

struct Invocation;

// A graph attribute, with what it sees where it is written.
struct Closure {
  const Graph* graph = nullptr;
  std::vector<Operand> captures;
  const Invocation* invocation = nullptr;
};

// A node's attributes, with the references among them resolved.
struct Arguments {
  std::map<std::string_view, const Attribute*> values;
  std::multimap<std::string_view, Closure> graphs;
};

// One call of a function. Outside any function, there is none.
struct Invocation {
  const Function& function;
  const Arguments& arguments;
  std::string prefix;  // of the names that its nodes and values get
};

// One copying of a graph.
struct Instance {
  const Graph& source;
  const Invocation* invocation;
  Destination& destination;
  std::vector<Operand> operands;  // by the source's ids

  Operand operand(ValueId id) const { return id == kAbsent ? Operand() : operands[id]; }
  std::string rename(const std::string& name) const {
    return invocation != nullptr && !name.empty() ? invocation->prefix + name : name;
  }
};

void bind_reference(std::string_view name, std::string_view target, const Invocation& invocation,
                    Arguments& arguments) {
  const auto given = invocation.arguments.values.find(target);
  const auto graph = invocation.arguments.graphs.find(target);
  const Attributes::Entries& defaults = invocation.function.defaults.entries();
  const auto& default_graphs = invocation.function.default_graphs;
  if (given != invocation.arguments.values.end()) {
    arguments.values[name] = given->second;
  } else if (graph != invocation.arguments.graphs.end()) {
    arguments.graphs.emplace(name, graph->second);
  } else if (const auto fallback = defaults.find(target); fallback != defaults.end()) {
    arguments.values[name] = &fallback->second;
  } else if (const auto body = default_graphs.find(target); body != default_graphs.end()) {
    arguments.graphs.emplace(name, Closure{&body->second, {}, &invocation});
  }
}

Arguments resolve_arguments(const Node& node, const Instance& instance) {
  Arguments arguments;
  for (const auto& [name, value] : node.attributes.entries()) {
    if (const auto* reference = std::get_if<AttributeReference>(&value)) {
      bind_reference(name, reference->name, *instance.invocation, arguments);
    } else {
      arguments.values[name] = &value;
    }
  }
  size_t position = node.own_input_count();
  for (const Subgraph& subgraph : node.subgraphs) {
    Closure closure = {subgraph.graph.get(), {}, instance.invocation};
    for (int index = 0; index < subgraph.capture_count; ++index) {
      closure.captures.push_back(instance.operand(node.inputs[position++]));
    }
    arguments.graphs.emplace(subgraph.attribute, std::move(closure));
  }
  return arguments;
}

// The bytes that copying or calling a node handles, apart from its attributes' values.
size_t expansion_size(const Node& node, const Arguments& arguments) {
  size_t bytes = (node.inputs.size() + node.outputs.size()) * sizeof(Use) + node.name.size() +
                 node.op_type.size() + node.domain.size();
  for (const auto& [name, value] : node.attributes.entries()) {
    const auto* reference = std::get_if<AttributeReference>(&value);
    bytes += sizeof(Attribute) + name.size() + (reference != nullptr ? reference->name.size() : 0);
  }
  for (const auto& [name, closure] : arguments.graphs) {
    bytes += sizeof(Closure) + name.size() + closure.captures.size() * sizeof(Operand);
  }
  return bytes;
}

// Copies a graph, with the bodies of functions in place of their calls.
class Inliner {
 public:
  Inliner(const FunctionTable& functions, const Registry& registry)
      : functions_(functions), registry_(registry) {}

  // Fills the destination, which is empty, from the closure's graph. `ports` describe its inputs,
  // if it is the main graph.
  void build(const Closure& closure, Destination& destination, std::span<const Port> ports) {
    const Graph& source = *closure.graph;
    Graph& graph = destination.graph();
    graph.name = source.name;
    std::vector<Operand> inputs;
    for (size_t index = 0; index < source.inputs().size() - closure.captures.size(); ++index) {
      const GraphValue& input = source.value(source.inputs()[index]);
      const Type& type = ports.empty() ? input.declared.type : ports[index].info.type;
      inputs.push_back(destination.add_like(input, input.name,
                                            {.never_empty = type.defined() && !type.optional}));
      graph.inputs().push_back(inputs.back().id);
    }
    inputs.insert(inputs.end(), closure.captures.begin(), closure.captures.end());
    const std::vector<Operand> results = expand_subgraph(closure, inputs, destination);
    std::vector<ValueId> outputs;
    outputs.reserve(results.size());
    for (const Operand& result : results) outputs.push_back(destination.import(result));
    graph.set_outputs(std::move(outputs));
  }

 private:
  // Adds the graph's nodes to the destination, and returns its outputs.
  std::vector<Operand> expand(const Graph& source, std::span<const Operand> inputs,
                              const Invocation* invocation, Destination& destination) {
    Instance instance = {source, invocation, destination,
                         std::vector<Operand>(source.value_count())};
    for (size_t index = 0; index < inputs.size(); ++index) {
      instance.operands[source.inputs()[index]] = inputs[index];
    }
    for (ValueId id = 0; id < source.value_count(); ++id) {
      const GraphValue& value = source.value(id);
      charge(sizeof(GraphValue) + value.name.size(), invocation);
      if (!value.constant) continue;
      instance.operands[id] = destination.add_like(value, instance.rename(value.name),
                                                   facts_of_constant(*value.constant));
    }
    for (const NodeId id : source.sorted_nodes()) {
      const Node& node = source.node(id);
      try {
        expand_node(node, instance);
      } catch (Error& error) {
        // A limit is the whole model's, and a hundred nested calls would bury its message.
        if (error.code() != ErrorCode::kUnsupported) error.add_context(describe(node));
        throw;
      }
    }
    charge(source.outputs().size() * sizeof(Operand), invocation);
    std::vector<Operand> outputs;
    for (const ValueId id : source.outputs()) {
      require_present(instance, id, "it is an output of graph", source.name);
      outputs.push_back(instance.operand(id));
    }
    return outputs;
  }

  std::vector<Operand> expand_subgraph(const Closure& closure, std::span<const Operand> inputs,
                                       Destination& destination) {
    SARD_REQUIRE(subgraph_depth_++ <= kMaxSubgraphDepth, ErrorCode::kUnsupported,
                 "with the functions inlined, subgraphs are nested deeper than the limit of {}",
                 kMaxSubgraphDepth);
    std::vector<Operand> outputs = expand(*closure.graph, inputs, closure.invocation, destination);
    --subgraph_depth_;
    return outputs;
  }

  void expand_node(const Node& node, Instance& instance) {
    if (call_depth_ > 0) require_inlined_size(++inlined_nodes_);
    const Arguments arguments = resolve_arguments(node, instance);
    charge(expansion_size(node, arguments), instance.invocation);
    std::vector<Operand> inputs(node.own_input_count());
    for (size_t index = 0; index < inputs.size(); ++index) {
      inputs[index] = instance.operand(node.inputs[index]);
    }
    const ValueId first_new = instance.destination.graph().value_count();
    if (const Function* function = functions_.callee(node)) {
      adopt(node, call(*function, node, inputs, arguments, instance.destination), first_new,
            instance);
    } else if (const Closure* branch = settled_branch(node, inputs, arguments, instance)) {
      adopt(node, expand_subgraph(*branch, branch->captures, instance.destination), first_new,
            instance);
    } else {
      copy_operator(node, inputs, arguments, instance);
    }
  }

  std::vector<Operand> call(const Function& function, const Node& node,
                            std::span<const Operand> inputs, const Arguments& arguments,
                            Destination& destination) {
    SARD_REQUIRE(inputs.size() <= function.body.inputs().size(),
                 "it has {} inputs, but function '{}' takes at most {}", inputs.size(),
                 function.name, function.body.inputs().size());
    require_call_depth(++call_depth_, function);
    const Invocation invocation = {function, arguments,
                                   (node.name.empty() ? function.name : node.name) + "/"};
    std::vector<Operand> outputs = expand(function.body, inputs, &invocation, destination);
    --call_depth_;
    return outputs;
  }

  static const Closure* settled_branch(const Node& node, std::span<const Operand> inputs,
                                       const Arguments& arguments, const Instance& instance) {
    if (instance.invocation == nullptr || !node.is("If") || inputs.size() != 1 ||
        !inputs[0].facts.number) {
      return nullptr;
    }
    const auto found =
        arguments.graphs.find(*inputs[0].facts.number != 0 ? "then_branch" : "else_branch");
    // A malformed If is left for the analysis to report.
    if (found == arguments.graphs.end()) return nullptr;
    const Closure& branch = found->second;
    return branch.graph->inputs().size() == branch.captures.size() ? &branch : nullptr;
  }

  // Makes the results of a call or a branch stand for the node's outputs.
  static void adopt(const Node& node, std::span<const Operand> results, ValueId first_new,
                    Instance& instance) {
    SARD_REQUIRE(node.outputs.size() <= results.size(), "it has {} outputs, but its body gives {}",
                 node.outputs.size(), results.size());
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (node.outputs[index] == kAbsent) continue;
      const Operand& result = instance.operands[node.outputs[index]] = results[index];
      if (result.home != &instance.destination || result.id < first_new) continue;
      const GraphValue& original = instance.source.value(node.outputs[index]);
      GraphValue& value = instance.destination.graph().value(result.id);
      value.name = instance.rename(original.name);
      if (original.declared.type.defined()) value.declared = original.declared;
    }
  }

  void copy_operator(const Node& node, std::span<const Operand> inputs, const Arguments& arguments,
                     Instance& instance) {
    require_inputs(node, instance);
    // Its attributes name values, and inlining changes their names.
    SARD_REQUIRE(instance.invocation == nullptr || !node.is("Gradient", "ai.onnx.preview.training"),
                 ErrorCode::kUnsupported,
                 "function '{}' has a Gradient node; move it to the caller",
                 instance.invocation->function.name);
    Destination& destination = instance.destination;
    Node copy = {.op_type = node.op_type,
                 .domain = node.domain,
                 .opset = node.opset,
                 .name = instance.rename(node.name)};
    for (const auto& [name, value] : arguments.values) {
      charge(copy_size(*value), instance.invocation);
      copy.attributes.set(name, *value);
    }
    while (!inputs.empty() && inputs.back().id == kAbsent) inputs = inputs.first(inputs.size() - 1);
    std::vector<EarlyFacts> input_facts;
    for (const Operand& input : inputs) {
      copy.inputs.push_back(destination.import(input));
      input_facts.push_back(input.facts);
    }
    for (const auto& [name, closure] : arguments.graphs) {
      Subgraph& subgraph = copy.subgraphs.emplace_back();
      subgraph.attribute = name;
      subgraph.graph = std::make_unique<Graph>();
      Destination inner(*subgraph.graph, &destination);
      build(closure, inner, {});
      subgraph.capture_count = static_cast<int>(inner.captured().size());
      copy.inputs.insert(copy.inputs.end(), inner.captured().begin(), inner.captured().end());
    }
    const EarlyFacts facts = facts_of_outputs(copy, input_facts);
    for (const ValueId id : node.outputs) {
      if (id != kAbsent) {
        const GraphValue& original = instance.source.value(id);
        instance.operands[id] =
            destination.add_like(original, instance.rename(original.name), facts);
      }
      copy.outputs.push_back(instance.operand(id).id);
    }
    destination.graph().add_node(std::move(copy));
  }

  void require_inputs(const Node& node, const Instance& instance) const {
    const auto signature = registry_.find(node.domain, node.op_type, node.opset);
    for (size_t index = 0; signature && index < node.own_input_count(); ++index) {
      const Parameter* parameter = signature->input_at(index);
      if (parameter == nullptr || (parameter->optional && !parameter->variadic)) continue;
      require_present(instance, node.inputs[index], "the operator requires it as", parameter->name);
    }
  }

  static void require_present(const Instance& instance, ValueId id, std::string_view need,
                              std::string_view subject) {
    SARD_REQUIRE(id == kAbsent || instance.operand(id).id != kAbsent,
                 "input '{}' of function '{}' is absent from the call, but {} '{}'; pass it, or "
                 "test for it with OptionalHasElement",
                 instance.source.value(id).name, instance.invocation->function.name, need, subject);
  }

  // Few nodes can still be too much, if each has long names or attributes. A graph that the main
  // graph passes to a function has no invocation, but is copied as often as the function's nodes.
  void charge(size_t bytes, const Invocation* invocation) {
    if (call_depth_ == 0) return;
    if (invocation != nullptr) bytes += invocation->prefix.size();
    inlined_bytes_ += static_cast<int64_t>(bytes);
    SARD_REQUIRE(inlined_bytes_ <= kMaxInlinedBytes, ErrorCode::kUnsupported,
                 "the expansion of the model's functions exceeds the limit of {} bytes",
                 kMaxInlinedBytes);
  }

  const FunctionTable& functions_;
  const Registry& registry_;
  size_t call_depth_ = 0;
  int subgraph_depth_ = 0;
  int64_t inlined_nodes_ = 0;
  int64_t inlined_bytes_ = 0;
};

}  // namespace

void inline_functions(Model& model, const Registry& registry) {
  if (model.functions.empty()) return;
  FunctionTable functions(model.functions, registry);
  if (functions.check_calls(model.graph)) {
    Graph inlined;
    Destination destination(inlined, nullptr);
    Inliner(functions, registry).build({&model.graph}, destination, model.inputs);
    model.graph = std::move(inlined);
  }
  model.functions.clear();
}

}  // namespace sard
