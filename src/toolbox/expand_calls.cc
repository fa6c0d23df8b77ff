#include "toolbox/expand_calls.h"

#include <climits>
#include <map>

#include "ir/limits.h"
#include "ops/builtin.h"

namespace sard::toolbox {
namespace {

// The new names of one graph of a function, within those of the graphs around it.
struct Renaming {
  std::map<std::string, std::string, std::less<>> names;
  const Renaming* outer = nullptr;

  std::string operator()(std::string_view name) const {
    const auto found = names.find(name);
    if (found != names.end()) return found->second;
    return outer != nullptr ? (*outer)(name) : std::string(name);
  }
};

const GraphHolder* find_attribute(const std::vector<GraphHolder>& attributes,
                                  std::string_view name) {
  const auto found = std::ranges::find(attributes, name, [](const GraphHolder& attribute) {
    return attribute.fields.text(onnx::AttributeField::kName);
  });
  return found != attributes.end() ? &*found : nullptr;
}

// Fits a copy of a function's body to one call.
class CallSite {
 public:
  CallSite(const NodeDocument& call, const FunctionDocument& function, FreshNames& fresh,
           int64_t& bytes)
      : call_(call),
        function_(function),
        fresh_(fresh),
        bytes_(bytes),
        prefix_(fmt::format("{}/", call.name().empty() ? function.name() : call.name())) {}

  GraphDocument body() {
    GraphDocument body = function_.body;
    Renaming renaming;
    for (size_t index = 0; index < body.inputs.size(); ++index) {
      renaming.names.emplace(onnx::declared_name(body.inputs[index]),
                             index < call_.inputs.size() ? call_.inputs[index] : "");
    }
    for (size_t index = 0; index < call_.outputs.size(); ++index) {
      if (!call_.outputs[index].empty())
        renaming.names.emplace(onnx::declared_name(body.outputs[index]), call_.outputs[index]);
    }
    // The caller describes its own values.
    std::erase_if(body.hints, [&](const Proto& hint) {
      return renaming.names.contains(onnx::declared_name(hint));
    });
    adapt(body, std::move(renaming));
    return body;
  }

 private:
  // Few nodes can still be too much, if each has long names or large attributes.
  void charge(int64_t bytes) {
    bytes_ += bytes + std::ssize(prefix_) + static_cast<int64_t>(sizeof(Proto));
    SARD_REQUIRE(bytes_ <= kMaxInlinedBytes, ErrorCode::kUnsupported,
                 "the expansion of the model's functions exceeds the limit of {} bytes",
                 kMaxInlinedBytes);
  }

  void adapt(GraphDocument& graph, Renaming renaming) {
    for (const std::string& name : defined_names(graph)) {
      charge(std::ssize(name));
      if (!renaming.names.contains(name)) renaming.names[name] = fresh_.take(prefix_ + name);
    }
    const auto rename = [&](Proto& message, uint32_t field) {
      charge(message.size());
      message.set(field, renaming(message.text(field)));
    };
    for (auto* declarations : {&graph.inputs, &graph.outputs, &graph.hints}) {
      for (Proto& declaration : *declarations) rename(declaration, onnx::ValueInfoField::kName);
    }
    for (Proto& tensor : graph.initializers) rename(tensor, onnx::TensorField::kName);
    for (Proto& sparse : graph.sparse_initializers) {
      sparse.edit_messages(onnx::SparseTensorField::kValues,
                           [&](Proto& values) { rename(values, onnx::TensorField::kName); });
    }
    for (NodeDocument& node : graph.nodes) adapt(node, renaming);
  }

  void adapt(NodeDocument& node, const Renaming& renaming) {
    for (auto* names : {&node.inputs, &node.outputs}) {
      for (std::string& name : *names) charge(std::ssize(name = renaming(name)));
    }
    if (!node.name().empty())
      node.fields.set(onnx::NodeField::kName, fresh_.take(prefix_ + std::string(node.name())));
    charge(node.fields.size());
    for (GraphHolder& attribute : std::exchange(node.attributes, {})) {
      const std::string_view target = attribute.fields.text(onnx::AttributeField::kReference);
      const GraphHolder* bound = &attribute;
      if (!target.empty()) bound = find_attribute(call_.attributes, target);
      if (bound == nullptr) bound = find_attribute(function_.defaults, target);
      if (bound == nullptr) continue;
      GraphHolder& result = node.attributes.emplace_back(*bound);
      result.fields.set(onnx::AttributeField::kName,
                        attribute.fields.text(onnx::AttributeField::kName));
      charge(result.fields.size());
      SARD_REQUIRE(result.graphs.empty() || depth_ < kMaxSubgraphDepth, ErrorCode::kUnsupported,
                   "function '{}' nests subgraphs deeper than the limit of {}", function_.name(),
                   kMaxSubgraphDepth);
      ++depth_;
      // A graph that is passed in does not see the function's values.
      for (GraphDocument& graph : result.graphs)
        adapt(graph, Renaming{.outer = target.empty() ? &renaming : nullptr});
      --depth_;
    }
  }

  const NodeDocument& call_;
  const FunctionDocument& function_;
  FreshNames& fresh_;
  int64_t& bytes_;
  std::string prefix_;
  int depth_ = 0;
};

class CallExpander {
 public:
  explicit CallExpander(Document& document) : document_(document), fresh_(document) {
    for (FunctionDocument& function : document.functions) {
      functions_[{function.domain(), function.name(),
                  function.fields.text(onnx::FunctionField::kOverload)}] = &function;
    }
    for (const Proto& opset : document.opsets) {
      versions_[std::string(onnx::opset_domain(opset))] = opset.integer(onnx::OpsetField::kVersion);
    }
  }

  Names run() {
    expand(document_.graph, 0, 0);
    remove_uncalled();
    return std::move(notes_);
  }

 private:
  FunctionDocument* callee(const NodeDocument& node) const {
    const std::string_view domain = node.domain();
    const std::string_view overload = node.fields.text(onnx::NodeField::kOverload);
    const auto found = functions_.find({domain, node.op_type(), overload});
    return found != functions_.end() ? found->second : nullptr;
  }

  // Why the call cannot be replaced by the body; nothing if it can.
  std::string_view obstacle(const NodeDocument& call, const FunctionDocument& function) const {
    const GraphDocument& body = function.body;
    const bool standard = call.domain().empty() || call.domain().starts_with("ai.onnx.");
    if (standard && builtin_registry().find(call.domain(), call.op_type(), INT_MAX))
      return "it only stands in for a standard operator";
    if (call.inputs.size() > body.inputs.size() || call.outputs.size() > body.outputs.size())
      return "a call has too many inputs or outputs";
    for (const Proto& opset : function.opsets) {
      const auto version = versions_.find(onnx::opset_domain(opset));
      if (version != versions_.end() &&
          version->second != opset.integer(onnx::OpsetField::kVersion))
        return "it imports another opset than the model does";
    }
    Names results = declared_names(body.outputs);
    for (const Proto& input : body.inputs) results.erase(std::string(onnx::declared_name(input)));
    if (results.size() != body.outputs.size()) return "it returns an input, or one value twice";
    Names captured;
    for (const NodeDocument& node : body.nodes) {
      for (const GraphHolder& attribute : node.attributes) {
        for (const GraphDocument& graph : attribute.graphs) captured.merge(outer_names(graph));
      }
    }
    for (size_t index = 0; index < body.inputs.size(); ++index) {
      const bool absent = index >= call.inputs.size() || call.inputs[index].empty();
      if (absent && captured.contains(onnx::declared_name(body.inputs[index])))
        return "a call leaves out an input that one of its subgraphs reads";
    }
    return {};
  }

  void expand(GraphDocument& graph, int call_depth, int graph_depth) {
    SARD_REQUIRE(graph_depth <= kMaxSubgraphDepth, ErrorCode::kUnsupported,
                 "with the functions inlined, subgraphs are nested deeper than the limit of {}",
                 kMaxSubgraphDepth);
    for (NodeDocument& node : std::exchange(graph.nodes, {})) {
      const FunctionDocument* function = callee(node);
      const std::string_view reason = function != nullptr ? obstacle(node, *function) : "";
      if (!reason.empty())
        notes_.insert(fmt::format("function '{}' stays: {}", function->name(), reason));
      if (function != nullptr && reason.empty()) {
        GraphDocument body = instantiate(node, *function, call_depth);
        expand(body, call_depth + 1, graph_depth);
        std::ranges::move(body.nodes, std::back_inserter(graph.nodes));
        std::ranges::move(body.hints, std::back_inserter(graph.hints));
        continue;
      }
      for (GraphHolder& attribute : node.attributes) {
        for (GraphDocument& inner : attribute.graphs) expand(inner, call_depth, graph_depth + 1);
      }
      graph.nodes.push_back(std::move(node));
    }
  }

  GraphDocument instantiate(const NodeDocument& call, const FunctionDocument& function, int depth) {
    SARD_REQUIRE(depth < kMaxFunctionDepth, ErrorCode::kInvalidModel,
                 "function '{}' is recursive, or nested deeper than the limit of {}",
                 function.name(), kMaxFunctionDepth);
    nodes_ += std::ssize(function.body.nodes);
    SARD_REQUIRE(nodes_ <= kMaxInlinedNodes, ErrorCode::kUnsupported,
                 "the expansion of the model's functions exceeds the limit of {} nodes",
                 kMaxInlinedNodes);
    for (const Proto& opset : function.opsets) {
      if (versions_.emplace(onnx::opset_domain(opset), opset.integer(onnx::OpsetField::kVersion))
              .second)
        document_.opsets.push_back(opset);
    }
    return CallSite(call, function, fresh_, bytes_).body();
  }

  void remove_uncalled() {
    std::set<const FunctionDocument*> called;
    std::vector<GraphDocument*> pending = {&document_.graph};
    const auto add_graphs = [&](std::vector<GraphHolder>& holders) {
      for (GraphHolder& holder : holders) {
        for (GraphDocument& graph : holder.graphs) pending.push_back(&graph);
      }
    };
    add_graphs(document_.training);
    while (!pending.empty()) {
      GraphDocument& graph = *pending.back();
      pending.pop_back();
      for (NodeDocument& node : graph.nodes) {
        add_graphs(node.attributes);
        FunctionDocument* function = callee(node);
        if (function == nullptr || !called.insert(function).second) continue;
        pending.push_back(&function->body);
        add_graphs(function->defaults);
      }
    }
    std::vector<FunctionDocument> kept;
    for (FunctionDocument& function : document_.functions) {
      if (called.contains(&function)) kept.push_back(std::move(function));
    }
    document_.functions = std::move(kept);
  }

  Document& document_;
  FreshNames fresh_;
  std::map<std::array<std::string_view, 3>, FunctionDocument*> functions_;
  std::map<std::string, int64_t, std::less<>> versions_;
  int64_t nodes_ = 0;
  int64_t bytes_ = 0;
  Names notes_;
};

}  // namespace

Names expand_calls(Document& document) { return CallExpander(document).run(); }

}  // namespace sard::toolbox
