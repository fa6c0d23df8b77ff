#include "toolbox/faults.h"

#include "onnx/attribute_reader.h"
#include "onnx/type_reader.h"
#include "onnx/wire.h"

namespace sard::toolbox {
namespace {

class FaultFinder {
 public:
  FaultFinder(const Document& document, std::vector<Problem>& problems)
      : source_(document.source()), problems_(problems) {}

  // Returns whether the graph was sound.
  bool clean(GraphDocument& graph) {
    sound_ = true;
    scopes_.push_back(defined_names(graph));
    for (const std::string& name : declared_names(graph.outputs)) {
      if (!is_defined(name)) {
        report(fmt::format("output '{}' of graph '{}' is undefined", name,
                           graph.fields.text(onnx::GraphField::kName)));
      }
    }
    bool sound = sound_;
    for (const Proto& tensor : graph.initializers) {
      sound &= read_weight(tensor, source_, problems_).has_value();
    }
    Names seen = declared_names(graph.inputs);
    seen.merge(initializer_names(graph));
    std::vector<NodeDocument> kept;
    for (NodeDocument& node : graph.nodes) {
      if (is_sound(node, seen)) kept.push_back(std::move(node));
    }
    sound &= kept.size() == graph.nodes.size();
    graph.nodes = std::move(kept);
    scopes_.pop_back();
    return sound;
  }

 private:
  void report(std::string message) {
    problems_.push_back({"structure", std::move(message)});
    sound_ = false;
  }

  bool is_defined(const std::string& name) const {
    return std::ranges::any_of(scopes_, [&](const Names& scope) { return scope.contains(name); });
  }

  bool is_sound(NodeDocument& node, Names& seen) {
    const std::string label = describe_node(node);
    sound_ = true;
    if (node.op_type().empty()) report(fmt::format("node '{}' names no operator", node.name()));
    for (const std::string& name : node.inputs) {
      if (!name.empty() && !is_defined(name))
        report(fmt::format("{}: its input '{}' is undefined", label, name));
    }
    for (const std::string& name : node.outputs) {
      if (!name.empty() && !seen.insert(name).second)
        report(fmt::format("{}: its output '{}' is defined twice", label, name));
    }
    bool sound = sound_;
    Attributes attributes;
    for (GraphHolder& attribute : node.attributes) {
      for (GraphDocument& graph : attribute.graphs) sound &= clean(graph);
      sound &= attempt(problems_, "node", label, [&] {
        std::vector<onnx::GraphAttribute> graphs;
        onnx::read_attribute(attribute.fields.encoded(), source_, attributes, graphs);
      });
    }
    return sound;
  }

  onnx::Source source_;
  std::vector<Problem>& problems_;
  std::vector<Names> scopes_;
  bool sound_ = true;  // since it was last set
};

}  // namespace

bool attempt(std::vector<Problem>& problems, std::string_view kind, std::string_view context,
             FunctionRef<void()> step) {
  try {
    SARD_REQUIRE(onnx::parse_protobuf(step) == onnx::ParseResult::kParsed,
                 "a part of the file does not parse");
    return true;
  } catch (Error& error) {
    if (!context.empty()) error.add_context(context);
    problems.push_back({std::string(kind), error.what()});
    return false;
  }
}

std::optional<Tensor> read_weight(const Proto& tensor, onnx::Source& source,
                                  std::vector<Problem>& problems) {
  std::optional<Tensor> elements;
  // Without its name, so that a missing file is one problem and not a thousand.
  Proto subject = tensor;
  const bool is_external = tensor.has(onnx::TensorField::kExternalData);
  if (is_external) subject.erase(onnx::TensorField::kName);
  if (attempt(problems, "weight", "",
              [&] { elements = onnx::read_tensor(subject.encoded(), source).tensor; })) {
    return elements;
  }
  std::string& message = problems.back().message;
  if (is_external) message.erase(0, message.find(": ") + 2);
  if (std::ranges::count(problems, message, &Problem::message) > 1) problems.pop_back();
  return std::nullopt;
}

void remove_faulty_parts(Document& document, std::vector<Problem>& problems) {
  FaultFinder(document, problems).clean(document.graph);
  Names seen;
  std::erase_if(document.graph.inputs, [&](const Proto& input) {
    const std::string_view name = onnx::declared_name(input);
    return !attempt(problems, "structure", fmt::format("input '{}'", name), [&] {
      SARD_REQUIRE(seen.emplace(name).second, "it is defined twice");
      SARD_REQUIRE(
          onnx::read_type(input.message(onnx::ValueInfoField::kType).encoded()).type.defined(),
          "the model declares no type for it");
    });
  });
}

}  // namespace sard::toolbox
