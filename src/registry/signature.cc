#include "registry/signature.h"

#include <algorithm>

namespace sard {
namespace {

std::string_view trim(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

bool strip_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

bool unwrap(std::string_view& text, std::string_view opening) {
  if (!text.starts_with(opening) || !strip_suffix(text, ")")) return false;
  text.remove_prefix(opening.size());
  return true;
}

// Splits "a:x, b:map(K,V)" into its names and types.
std::vector<AttributeSpec> split_entries(std::string_view list) {
  std::vector<AttributeSpec> entries;
  for (list = trim(list); !list.empty();) {
    const size_t end = std::min(list.find(", "), list.size());
    const size_t colon = list.find(':');
    SARD_REQUIRE(colon < end, ErrorCode::kInternal, "'{}' must read name:type", list);
    entries.push_back({list.substr(0, colon), list.substr(colon + 1, end - colon - 1)});
    list = trim(list.substr(std::min(end + 1, list.size())));
  }
  return entries;
}

ElementPattern parse_element(std::string_view text, const OperatorDef& definition) {
  const auto variable = std::ranges::find(definition.types, text, &TypeVariable::name);
  if (!text.empty() && variable != definition.types.end())
    return {static_cast<int>(variable - definition.types.begin())};
  const std::optional<DType> fixed = dtype_named(text);
  SARD_REQUIRE(fixed, ErrorCode::kInternal, "the signature of {} has an unknown type '{}'",
               definition.name, text);
  return {.fixed = *fixed};
}

std::vector<Parameter> parse_parameters(std::string_view list, const OperatorDef& definition) {
  std::vector<Parameter> parameters;
  for (auto [name, type] : split_entries(list)) {
    Parameter& parameter = parameters.emplace_back();
    parameter.variadic = strip_suffix(name, "...");
    parameter.optional = strip_suffix(name, "?");
    parameter.name = name;
    parameter.type_text = type;
    parameter.any = type == "any" || type == "open";
    if (parameter.any) continue;
    parameter.sequence = unwrap(type, "seq(");
    parameter.map = unwrap(type, "map(");
    if (parameter.map) {
      const size_t comma = type.find(',');
      parameter.key = parse_element(type.substr(0, comma), definition);
      type.remove_prefix(comma + 1);
    }
    parameter.element = parse_element(type, definition);
  }
  return parameters;
}

const Parameter* parameter_at(const std::vector<Parameter>& parameters, size_t index) {
  if (index < parameters.size()) return &parameters[index];
  return !parameters.empty() && parameters.back().variadic ? &parameters.back() : nullptr;
}

// The types that a node has given to its definition's variables.
class TypeBindings {
 public:
  explicit TypeBindings(const OperatorDef& definition) : definition_(definition) {}

  void bind(const Parameter& parameter, const Type& type, std::string_view role) {
    if (parameter.any) return;
    SARD_REQUIRE(
        !type.optional && type.sequence == parameter.sequence && type.is_map() == parameter.map,
        "{} '{}' is {}, but must be {}", role, parameter.name, type,
        parameter.sequence ? "a sequence"
        : parameter.map    ? "a map"
                           : "a tensor");
    if (parameter.map) bind(parameter.key, type.key, parameter, role);
    bind(parameter.element, type.element, parameter, role);
  }

  Type type_of(const Parameter& parameter) const {
    const Type type = {element(parameter.element), element(parameter.key), parameter.sequence};
    return type.defined() && type.is_map() == parameter.map ? type : Type{};
  }

 private:
  DType element(const ElementPattern& pattern) const {
    return pattern.variable < 0 ? pattern.fixed : bound_[pattern.variable];
  }

  void bind(const ElementPattern& pattern, DType type, const Parameter& parameter,
            std::string_view role) {
    const DType settled = element(pattern);
    const TypeSet allowed =
        settled != DType::kUndefined ? TypeSet(settled) : definition_.types[pattern.variable].types;
    SARD_REQUIRE(allowed.contains(type), "{} '{}' has elements of type {}, but must have: {}", role,
                 parameter.name, type, allowed);
    if (pattern.variable >= 0) bound_[pattern.variable] = type;
  }

  const OperatorDef& definition_;
  std::array<DType, std::tuple_size_v<decltype(OperatorDef::types)>> bound_{};
};

}  // namespace

Signature::Signature(const OperatorDef& source)
    : definition(source), attributes(split_entries(source.attributes)) {
  const size_t arrow = definition.signature.find("->");
  SARD_REQUIRE(arrow != std::string_view::npos, ErrorCode::kInternal,
               "the signature of {} has no '->'", definition.name);
  inputs = parse_parameters(definition.signature.substr(0, arrow), definition);
  outputs = parse_parameters(definition.signature.substr(arrow + 2), definition);
}

const Parameter* Signature::input_at(size_t index) const { return parameter_at(inputs, index); }

const Parameter* Signature::output_at(size_t index) const { return parameter_at(outputs, index); }

void Signature::check_attribute(std::string_view name, std::string_view kind) const {
  // A hint from opset 1 that never affected results.
  if (name == "consumed_inputs" && kind != "graph") return;
  if (definition.attributes == "...:any") return;  // A custom operator checks its own.
  const auto spec = std::ranges::find(attributes, name, &AttributeSpec::name);
  SARD_REQUIRE(spec != attributes.end(), "attribute '{}' is unknown; the operator takes: {}", name,
               attributes.empty() ? "none" : definition.attributes);
  SARD_REQUIRE(spec->kind == kind, "attribute '{}' must be of kind {}, not {}", name, spec->kind,
               kind);
}

std::vector<Type> Signature::resolve_types(std::span<const Type> input_types,
                                           size_t output_count) const {
  TypeBindings bindings(definition);
  for (size_t index = 0; index < std::max(input_types.size(), inputs.size()); ++index) {
    const Parameter* parameter = input_at(index);
    SARD_REQUIRE(parameter != nullptr, "it has {} inputs, but takes at most {}", input_types.size(),
                 inputs.size());
    if (index < input_types.size() && input_types[index].defined()) {
      bindings.bind(*parameter, input_types[index], "input");
    } else {
      // An optional variadic list may be empty, but has no gaps.
      SARD_REQUIRE(parameter->optional && !(parameter->variadic && index < input_types.size()),
                   "input {} ('{}') is required", index, parameter->name);
    }
  }
  std::vector<Type> output_types;
  for (size_t index = 0; index < output_count; ++index) {
    const Parameter* parameter = output_at(index);
    SARD_REQUIRE(parameter != nullptr, "it has {} outputs, but gives at most {}", output_count,
                 outputs.size());
    output_types.push_back(bindings.type_of(*parameter));
  }
  return output_types;
}

void Signature::check_output_type(size_t index, const Type& type) const {
  TypeBindings(definition).bind(*output_at(index), type, "output");
}

}  // namespace sard
