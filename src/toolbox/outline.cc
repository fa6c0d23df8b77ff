#include "toolbox/outline.h"

#include <fmt/ranges.h>

#include "onnx/attribute_reader.h"
#include "tensor/convert.h"
#include "toolbox/declarations.h"
#include "toolbox/faults.h"

namespace sard::toolbox {
namespace {

constexpr size_t kShownItems = 12;

std::string shown_text(const std::string& text) {
  constexpr size_t kShownLetters = 200;
  return text.size() <= kShownLetters ? text : text.substr(0, kShownLetters) + "...";
}

struct ShownAttribute {
  std::string operator()(int64_t number) const { return std::to_string(number); }
  std::string operator()(float number) const { return fmt::format("{}", number); }
  std::string operator()(const std::string& text) const { return shown_text(text); }
  std::string operator()(const ValueInfo& info) const { return type_text({"", info}); }
  std::string operator()(const AttributeReference& reference) const { return "@" + reference.name; }
  std::string operator()(const Tensor& tensor) const {
    const DType type = tensor.type();
    if (tensor.size() > static_cast<int64_t>(kShownItems) || !kNumberTypes.contains(type))
      return to_string(tensor);
    if (kIntegerTypes.contains(type)) return to_string(tensor) + " " + (*this)(to_integers(tensor));
    const Tensor floats = converted(tensor, DType::kFloat32);
    return to_string(tensor) + " " +
           (*this)(Floats(floats.data<float>(), floats.data<float>() + floats.size()));
  }
  template <class T>
  std::string operator()(const std::vector<T>& list) const {
    std::vector<std::string> items;
    for (size_t index = 0; index < std::min(list.size(), kShownItems); ++index)
      items.push_back((*this)(list[index]));
    if (list.size() > kShownItems) items.push_back(fmt::format("... {} in all", list.size()));
    return fmt::format("({})", fmt::join(items, ", "));
  }
};

class Outliner {
 public:
  explicit Outliner(const Document& document) : document_(document), source_(document.source()) {}

  Json run(const Survey& facts) {
    graphs_.resize(1 + document_.functions.size());
    describe_graph(0, document_.graph, "main graph", facts);
    for (size_t index = 0; index < document_.functions.size(); ++index) {
      const FunctionDocument& function = document_.functions[index];
      describe_graph(1 + index, function.body, fmt::format("function {}", function.name()), {});
    }
    return graphs_;
  }

 private:
  Json describe_attribute(const GraphHolder& attribute) {
    Attributes parsed;
    std::vector<Problem> problems;
    attempt(problems, "", "", [&] {
      std::vector<onnx::GraphAttribute> graphs;
      onnx::read_attribute(attribute.fields.encoded(), source_, parsed, graphs);
    });
    if (!problems.empty()) return problems[0].message;
    return parsed.entries().empty()
               ? ""
               : std::visit(ShownAttribute(), parsed.entries().begin()->second);
  }

  Json describe_one(const NodeDocument& node) {
    Json attributes = Json::array();
    Json links = Json::array();
    for (const GraphHolder& attribute : node.attributes) {
      const std::string_view name = attribute.fields.text(onnx::AttributeField::kName);
      if (attribute.graphs.empty())
        attributes.push_back(Json::array({name, describe_attribute(attribute)}));
      for (const GraphDocument& graph : attribute.graphs) {
        const size_t place = graphs_.size();
        graphs_.emplace_back();
        links.push_back(Json::array({name, place}));
        describe_graph(
            place, graph,
            fmt::format("{} of {}", name, node.name().empty() ? node.op_type() : node.name()), {});
      }
    }
    for (size_t index = 0; index < document_.functions.size(); ++index) {
      const FunctionDocument& function = document_.functions[index];
      if (function.name() == node.op_type() && function.domain() == node.domain() &&
          function.fields.text(onnx::FunctionField::kOverload) ==
              node.fields.text(onnx::NodeField::kOverload)) {
        links.push_back(Json::array({"function", 1 + index}));
      }
    }
    Names captures = names_read_by(node);
    for (const std::string& name : node.inputs) captures.erase(name);
    return {{"name", node.name()},      {"op", node.op_type()},    {"domain", node.domain()},
            {"inputs", node.inputs},    {"outputs", node.outputs}, {"captures", captures},
            {"attributes", attributes}, {"graphs", links}};
  }

  void describe_graph(size_t place, const GraphDocument& graph, const std::string& title,
                      const Survey& facts) {
    const Names weights = initializer_names(graph);
    const auto names_of = [](const std::vector<Proto>& declarations, const Names& left_out) {
      Json names = Json::array();
      for (const Proto& declaration : declarations) {
        if (!left_out.contains(onnx::declared_name(declaration)))
          names.push_back(onnx::declared_name(declaration));
      }
      return names;
    };
    Json nodes = Json::array();
    for (const NodeDocument& node : graph.nodes) nodes.push_back(describe_one(node));
    // Pairs and not an object, whose keys a script could mistake for its own.
    Json types = Json::array();
    const auto declared = declared_ports(graph);
    for (const std::string& name : defined_names(graph)) {
      const Port port = facts.complete(name, declared);
      types.push_back(Json::array(
          {name, port.default_value ? ShownAttribute()(*port.default_value) : type_text(port)}));
    }
    graphs_[place] = {{"title", title},
                      {"inputs", names_of(graph.inputs, weights)},
                      {"outputs", names_of(graph.outputs, {})},
                      {"weights", weights},
                      {"types", std::move(types)},
                      {"nodes", std::move(nodes)}};
  }

  const Document& document_;
  onnx::Source source_;
  std::vector<Json> graphs_;
};

}  // namespace

Json outline(const Document& document, const Survey& facts) {
  return Outliner(document).run(facts);
}

}  // namespace sard::toolbox
