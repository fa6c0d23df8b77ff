#include "session/custom_operators.h"

#include <algorithm>
#include <climits>

#include "ops/builtin.h"

namespace sard {
namespace {

constexpr std::string_view kReplacementPrefix = "sard.replaced.";

// The domain in which models name the operator.
std::string_view public_domain(const CustomOperator& custom) {
  std::string_view domain = custom.definition->domain;
  if (custom.replaces_builtin) domain.remove_prefix(kReplacementPrefix.size());
  return domain == "ai.onnx" ? "" : domain;
}

bool is_named(const CustomOperator& custom, std::string_view domain, std::string_view name) {
  return custom.definition->name == name && public_domain(custom) == domain;
}

bool serves(const CustomOperator& custom, int opset) {
  return custom.definition->since <= opset && opset <= custom.last_opset;
}

}  // namespace

std::string replacement_domain(std::string_view domain) {
  return fmt::format("{}{}", kReplacementPrefix, domain.empty() ? "ai.onnx" : domain);
}

void CustomOperators::add(CustomOperator custom) {
  const std::string_view domain = public_domain(custom);
  const std::string_view name = custom.definition->name;
  SARD_REQUIRE(domain != kFusedDomain, ErrorCode::kInvalidArgument,
               "the domain '{}' is Sard's own; choose another", domain);
  SARD_REQUIRE(custom.replaces_builtin || !builtin_registry().find(domain, name, INT_MAX),
               ErrorCode::kInvalidArgument,
               "it has the name of a built-in operator; choose another domain, or ask to replace "
               "it (SARD_REPLACES_BUILTIN, or replaces_builtin=True in Python)");
  for (const CustomOperator& other : operators_) {
    const int opset = std::max(custom.definition->since, other.definition->since);
    SARD_REQUIRE(!is_named(other, domain, name) || !serves(other, opset) || !serves(custom, opset),
                 ErrorCode::kInvalidArgument, "it is registered twice for opset {}", opset);
  }
  operators_.push_back(std::move(custom));
}

void CustomOperators::claim_nodes(Graph& graph) const {
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    Node& node = graph.node(id);
    for (const CustomOperator& custom : operators_) {
      if (is_named(custom, node.domain, node.op_type) && serves(custom, node.opset)) {
        node.domain = custom.definition->domain;
      }
    }
    for (Subgraph& subgraph : node.subgraphs) claim_nodes(*subgraph.graph);
  }
}

Registry CustomOperators::apply_to(Model& model) const {
  Registry registry = builtin_registry();
  if (operators_.empty()) return registry;
  for (const CustomOperator& custom : operators_) {
    registry.add(*custom.definition);
    // A function of the operator's name is the model's fallback for engines that lack it.
    std::erase_if(model.functions, [&](const Function& function) {
      return function.overload.empty() && is_named(custom, function.domain, function.name);
    });
  }
  claim_nodes(model.graph);
  for (Function& function : model.functions) claim_nodes(function.body);
  return registry;
}

}  // namespace sard
