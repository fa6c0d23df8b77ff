#include "capi/custom_definition.h"

#include <climits>

#include "capi/custom_operator.h"
#include "capi/values.h"
#include "session/custom_operators.h"

namespace sard::capi {
namespace {

constexpr size_t kMaxPorts = 4096;
constexpr uint64_t kKnownFlags = SARD_PURE | SARD_REPLACES_BUILTIN;

CustomPorts copy_ports(const SardPorts& ports, std::string_view role) {
  SARD_REQUIRE(ports.count <= kMaxPorts, "it has {} {}s, but the limit is {}", ports.count, role,
               kMaxPorts);
  SARD_REQUIRE(ports.optional <= ports.count, "{} of its {} {}s cannot be optional", ports.optional,
               ports.count, role);
  SARD_REQUIRE(ports.variadic == 0 || ports.count > 0,
               "its {}s are variadic, so their count must be at least 1", role);
  SARD_REQUIRE(ports.types == nullptr || ports.type == SARD_UNDEFINED,
               "its {}s have both .type and .types; give one", role);
  CustomPorts copy = {.required = ports.count - ports.optional, .variadic = ports.variadic != 0};
  for (size_t index = 0; index < ports.count; ++index) {
    const SardType type = ports.types != nullptr ? ports.types[index] : ports.type;
    SARD_REQUIRE(type != SARD_UNDEFINED,
                 "{} {} has no type; give one, such as SARD_FLOAT or SARD_ANY", role, index);
    if (type > 0) checked_type(type);
    copy.types.push_back(type);
  }
  return copy;
}

void check_sources(const CustomPorts& ports, const CustomPorts& inputs) {
  for (const SardType type : ports.types) {
    if (type >= SARD_ANY) continue;
    const size_t source = source_input(type);
    SARD_REQUIRE(source < inputs.required, "SARD_SAME_AS({}) must name an input that is required",
                 source);
  }
}

// The signature gives only the arity, since a definition may have more types than it has variables.
std::string parameters(const CustomPorts& ports, std::string_view role, std::string_view type) {
  std::string text;
  for (size_t index = 0; index < ports.types.size(); ++index) {
    const bool repeats = ports.variadic && index + 1 == ports.types.size();
    text += fmt::format("{}{}{}{}{}:{}", index > 0 ? ", " : "", role, index,
                        index >= ports.required ? "?" : "", repeats ? "..." : "", type);
  }
  return text;
}

}  // namespace

CustomDefinition::CustomDefinition(const SardOp& entry, std::string_view in_domain,
                                   std::shared_ptr<void> library)
    : op(entry),
      inputs(copy_ports(entry.inputs, "input")),
      outputs(copy_ports(entry.outputs, "output")),
      last_opset(entry.last_opset != 0 ? entry.last_opset : INT_MAX),
      name_text_(entry.name),
      domain_text_(replaces_builtin() ? replacement_domain(in_domain) : in_domain),
      signature_text_(parameters(inputs, "input", "any") + " -> " +
                      parameters(outputs, "output", "open")),
      library_(std::move(library)) {
  SARD_REQUIRE(op.compute != nullptr, "it has no compute function");
  SARD_REQUIRE(op.outputs.count > 0, "it has no outputs");
  SARD_REQUIRE(op.destroy == nullptr || op.create != nullptr,
               "it has a destroy function, but no create");
  SARD_REQUIRE(op.first_opset >= 0 && op.first_opset <= last_opset,
               "opsets {} to {} are not a range", op.first_opset, op.last_opset);
  SARD_REQUIRE((op.flags & ~kKnownFlags) == 0, ErrorCode::kUnsupported,
               "it has flags that this version of Sard does not know; upgrade Sard");
  check_sources(inputs, inputs);
  check_sources(outputs, inputs);
  name = name_text_;
  domain = domain_text_;
  since = std::max(op.first_opset, 1);
  signature = signature_text_;
  attributes = "...:any";
  if ((op.flags & SARD_PURE) == 0) traits |= kImpure;
  if (op.shape == nullptr) traits |= kDynamicOutputs;
  create = make_custom_operator;
}

}  // namespace sard::capi
