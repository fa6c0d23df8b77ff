#include "onnx/graph_reader.h"

#include <unordered_map>

#include "ir/limits.h"
#include "onnx/attribute_reader.h"
#include "onnx/fields.h"
#include "onnx/wire.h"

namespace sard::onnx {
namespace {

constexpr int64_t kFirstIrWithOverridableInitializers = 4;

void trim_absent(std::vector<ValueId>& values) {
  while (!values.empty() && values.back() == kAbsent) values.pop_back();
}

struct ReadContext {
  Source& source;
  const Opsets& opsets;
  const Opsets& fallback_opsets;
  bool in_function = false;

  int opset_of(const std::string& domain) const {
    SARD_REQUIRE(domain != kFusedDomain, "the domain '{}' is reserved for Sard's own use", domain);
    for (const Opsets* imports : {&opsets, &fallback_opsets}) {
      const auto found = imports->find(domain);
      if (found != imports->end()) return found->second;
    }
    SARD_REQUIRE(!domain.empty(), "the model imports no opset of ai.onnx; add one to opset_import");
    // Hand-made models often leave out the import of their own functions' domain.
    return 1;
  }
};

// Builds one graph. Every name is defined before any is used, so nodes may come in any order.
class GraphReader {
 public:
  GraphReader(const GraphParts& parts, const ReadContext& context, Graph& graph,
              GraphReader* outer = nullptr)
      : parts_(parts),
        context_(context),
        graph_(graph),
        outer_(outer),
        depth_(outer != nullptr ? outer->depth_ + 1 : 0) {
    SARD_REQUIRE(depth_ <= kMaxSubgraphDepth, ErrorCode::kUnsupported,
                 "subgraphs are nested deeper than the limit of {}", kMaxSubgraphDepth);
    graph_.name = parts.name;
    names_.reserve(parts.nodes.size() + parts.initializers.size() + parts.inputs.size());
    for (const std::string_view bytes : parts.initializers) {
      define_constant((outer == nullptr ? read_initializer : read_tensor)(bytes, context.source));
    }
    for (const std::string_view bytes : parts.sparse_initializers) {
      define_constant(read_sparse_tensor(bytes, context.source));
    }
  }

  // An input that has an initializer is a constant, and no input.
  void read_inputs() {
    for (const Declaration& input : parts_.inputs) {
      if (graph_.constant(find_local(input.name)) != nullptr) continue;
      add_input(define(input.name), read_type_hint(input.type));
    }
  }

  std::vector<Port> read_model_inputs(bool overridable) {
    std::vector<Port> ports;
    for (const Declaration& input : parts_.inputs) {
      ValueId id = find_local(input.name);
      const bool initialized = graph_.constant(id) != nullptr;
      if (initialized && !overridable) continue;
      Port& port = ports.emplace_back();
      port.name = input.name;
      if (initialized) {
        port.default_value = std::exchange(graph_.value(id).constant, std::nullopt);
        graph_.value(id).info = {};
      } else {
        id = define(input.name);
      }
      read_input_type(input.type, port);
      add_input(id, port.info);
    }
    return ports;
  }

  // Reads the nodes and the outputs, and returns the outer values that they read.
  std::vector<ValueId> read_body() {
    ValueId next_output = graph_.value_count();
    for (const std::string_view bytes : parts_.nodes) define_outputs(bytes);
    for (const std::string_view bytes : parts_.hints) {
      const Declaration hint = read_declaration(bytes);
      const ValueId id = find_local(hint.name);
      if (id != kAbsent && !graph_.value(id).declared.type.defined()) {
        graph_.value(id).declared = read_type_hint(hint.type);
      }
    }
    for (const std::string_view bytes : parts_.nodes) read_node(bytes, next_output);
    read_outputs();
    return std::move(captured_);
  }

 private:
  static void read_input_type(std::string_view bytes, Port& port) {
    try {
      port.info = read_type(bytes, &port.dim_names, &port.dim_denotations);
      if (port.default_value) {
        const Type stored = {port.default_value->type()};
        if (!port.info.type.defined()) port.info.type = stored;
        const Type& declared = port.info.type;
        SARD_REQUIRE(declared.element == stored.element && !declared.sequence && !declared.is_map(),
                     "it is declared as {}, but its initializer is {}", declared, stored);
      }
      SARD_REQUIRE(port.info.type.defined(), "the model declares no type for it");
    } catch (Error& error) {
      error.add_context(fmt::format("input '{}'", port.name));
      throw;
    }
  }

  ValueId define(std::string_view name) {
    SARD_REQUIRE(!name.empty(), "graph '{}' has an input without a name", graph_.name);
    SARD_REQUIRE(names_.emplace(name, graph_.value_count()).second,
                 "the name '{}' is defined twice in graph '{}'", name, graph_.name);
    return graph_.add_value(std::string(name));
  }

  void define_constant(NamedTensor constant) {
    SARD_REQUIRE(!constant.name.empty(), "graph '{}' has an initializer without a name",
                 graph_.name);
    graph_.set_constant(define(constant.name), std::move(constant.tensor));
  }

  void define_outputs(std::string_view node) {
    for (Message message(node); message.next(NodeField::kOutput);) {
      const std::string_view name = message.bytes();
      if (!name.empty()) define(name);
    }
  }

  void add_input(ValueId id, const ValueInfo& declared) {
    graph_.value(id).declared = declared;
    graph_.inputs().push_back(id);
  }

  ValueId find_local(std::string_view name) const {
    const auto found = names_.find(name);
    return found != names_.end() ? found->second : kAbsent;
  }

  // An outer value becomes an input of this graph, and of each graph in between.
  ValueId find(std::string_view name) {
    ValueId id = find_local(name);
    if (id != kAbsent || outer_ == nullptr) return id;
    const ValueId outer_id = outer_->find(name);
    if (outer_id == kAbsent) return kAbsent;
    id = define(name);
    add_input(id, outer_->graph_.value(outer_id).declared);
    captured_.push_back(outer_id);
    return id;
  }

  // `define_outputs` has numbered the outputs in the order in which they come here.
  void read_node(std::string_view bytes, ValueId& next_output) {
    Node node;
    input_names_.clear();
    attribute_messages_.clear();
    for (Message message(bytes); message.next();) {
      switch (message.field()) {
        case NodeField::kInput: input_names_.push_back(message.bytes()); break;
        case NodeField::kOutput:
          node.outputs.push_back(message.bytes().empty() ? kAbsent : next_output++);
          break;
        case NodeField::kName: node.name = message.bytes(); break;
        case NodeField::kOpType: node.op_type = message.bytes(); break;
        case NodeField::kDomain: node.domain = normalize_domain(message.bytes()); break;
        case NodeField::kOverload: node.overload = message.bytes(); break;
        case NodeField::kAttribute: attribute_messages_.push_back(message.bytes()); break;
        default: message.skip();
      }
    }
    trim_absent(node.outputs);
    SARD_REQUIRE(!node.op_type.empty(), "node '{}' names no operator", node.name);
    try {
      node.opset = context_.opset_of(node.domain);
      resolve_inputs(node);
      read_attributes(node);
    } catch (Error& error) {
      error.add_context(describe(node));
      throw;
    }
    graph_.add_node(std::move(node));
  }

  void resolve_inputs(Node& node) {
    node.inputs.reserve(input_names_.size());
    for (const std::string_view name : input_names_) {
      node.inputs.push_back(name.empty() ? kAbsent : find(name));
      SARD_REQUIRE(name.empty() || node.inputs.back() != kAbsent,
                   "its input '{}' is undefined: no graph input, initializer or node has that name",
                   name);
    }
    trim_absent(node.inputs);
  }

  void read_attributes(Node& node) {
    std::vector<GraphAttribute> graphs;
    for (const std::string_view bytes : attribute_messages_) {
      read_attribute(bytes, context_.source, node.attributes, graphs);
    }
    for (const auto& [name, value] : node.attributes.entries()) {
      SARD_REQUIRE(context_.in_function || !std::holds_alternative<AttributeReference>(value),
                   "attribute '{}' refers to a function's attribute, outside any function", name);
    }
    for (const GraphAttribute& attribute : graphs) {
      Subgraph subgraph = {std::string(attribute.name), std::make_unique<Graph>()};
      const GraphParts parts = split_graph(attribute.graph);
      GraphReader reader(parts, context_, *subgraph.graph, this);
      reader.read_inputs();
      const std::vector<ValueId> captured = reader.read_body();
      subgraph.capture_count = static_cast<int>(captured.size());
      node.inputs.insert(node.inputs.end(), captured.begin(), captured.end());
      node.subgraphs.push_back(std::move(subgraph));
    }
  }

  void read_outputs() {
    std::vector<ValueId> outputs;
    for (const Declaration& output : parts_.outputs) {
      const ValueId id = outputs.emplace_back(find(output.name));
      SARD_REQUIRE(
          id != kAbsent,
          "output '{}' of graph '{}' is undefined: no graph input, initializer or node has "
          "that name",
          output.name, graph_.name);
      GraphValue& value = graph_.value(id);
      // An input that is passed straight through keeps its own declaration.
      if (value.producer == kNoNode && value.declared.type.defined()) continue;
      const ValueInfo declared = read_type_hint(output.type);
      if (declared.type.defined()) value.declared = declared;
    }
    graph_.set_outputs(std::move(outputs));
  }

  const GraphParts& parts_;
  const ReadContext& context_;
  Graph& graph_;
  GraphReader* outer_;
  int depth_;
  std::unordered_map<std::string_view, ValueId> names_;
  std::vector<ValueId> captured_;
  // Of the node that is being read; members, so that their memory is reused.
  std::vector<std::string_view> input_names_;
  std::vector<std::string_view> attribute_messages_;
};

}  // namespace

GraphParts split_graph(std::string_view bytes) {
  GraphParts parts;
  for (Message message(bytes); message.next();) {
    switch (message.field()) {
      case GraphField::kNode: parts.nodes.push_back(message.bytes()); break;
      case GraphField::kName: parts.name = message.bytes(); break;
      case GraphField::kDocString: parts.description = message.bytes(); break;
      case GraphField::kInitializer: parts.initializers.push_back(message.bytes()); break;
      case GraphField::kSparseInitializer:
        parts.sparse_initializers.push_back(message.bytes());
        break;
      case GraphField::kInput: parts.inputs.push_back(read_declaration(message.bytes())); break;
      case GraphField::kOutput: parts.outputs.push_back(read_declaration(message.bytes())); break;
      case GraphField::kValueInfo: parts.hints.push_back(message.bytes()); break;
      default: message.skip();
    }
  }
  return parts;
}

void read_main_graph(std::string_view bytes, Source& source, Model& model) {
  Metadata& metadata = model.metadata;
  const GraphParts parts = split_graph(bytes);
  metadata.graph_name = parts.name;
  metadata.graph_description = parts.description;
  const ReadContext context = {source, metadata.opsets, metadata.opsets};
  GraphReader reader(parts, context, model.graph);
  model.inputs =
      reader.read_model_inputs(metadata.ir_version >= kFirstIrWithOverridableInitializers);
  reader.read_body();
  source.charge.add(checked_mul(std::ssize(parts.outputs), sizeof(Port)));
  for (const Declaration& output : parts.outputs) {
    Port& port = model.outputs.emplace_back();
    port.name = output.name;
    port.info = read_type_hint(output.type, &port.dim_names);
  }
}

Graph read_function_body(const GraphParts& parts, Source& source, const Opsets& function_opsets,
                         const Opsets& model_opsets) {
  Graph body;
  const ReadContext context = {source, function_opsets, model_opsets, true};
  GraphReader reader(parts, context, body);
  reader.read_inputs();
  reader.read_body();
  return body;
}

}  // namespace sard::onnx
