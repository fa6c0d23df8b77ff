#include "session/input_checks.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/folded_names.h"

namespace sard {
namespace {

// "float[batch, 3]", or the type of what is not a tensor.
std::string expectation(const Port& port) {
  const ValueInfo& info = port.info;
  if (!info.type.is_tensor()) return to_string(info.type);
  if (!info.shape) return fmt::format("{} of any shape", info.type.element);
  std::vector<std::string> dims;
  for (int axis = 0; axis < info.shape->rank(); ++axis) {
    const Dim dim = (*info.shape)[axis];
    const bool named = axis < std::ssize(port.dim_names) && !port.dim_names[axis].empty();
    dims.push_back(named && !dim.known() ? port.dim_names[axis] : to_string(dim));
  }
  return fmt::format("{}[{}]", info.type.element, fmt::join(dims, ", "));
}

bool has_type(const Value& value, Type type) {
  if (value.is_none()) return type.optional;
  if (type.sequence) {
    const Type item_type = {type.element, type.key};
    return value.kind() == Value::Kind::kSequence &&
           std::ranges::all_of(value.items(),
                               [&](const Value& item) { return has_type(item, item_type); });
  }
  if (type.is_map()) {
    return value.kind() == Value::Kind::kMap && value.map_keys().type() == type.key &&
           value.map_values().type() == type.element;
  }
  return (value.is_tensor() || value.device_data() != nullptr) &&
         value.tensor().type() == type.element;
}

std::string describe_given(const Value& value, Type expected) {
  if (value.kind() == Value::Kind::kSequence && expected.sequence) {
    for (const Value& item : value.items()) {
      if (!has_type(item, {expected.element, expected.key}))
        return "a sequence that holds " + to_string(item);
    }
  }
  return to_string(value);
}

}  // namespace

void check_input(const Port& port, const Value& value) {
  const ValueInfo& info = port.info;
  SARD_REQUIRE(has_type(value, info.type), ErrorCode::kInvalidArgument,
               "input '{}' has the wrong type: expected {}, but got {}", port.name,
               expectation(port), describe_given(value, info.type));
  if (!info.type.is_tensor() || !info.shape) return;
  const Shape& shape = value.tensor().shape();
  if (info.shape->empty() && value.is_tensor() && value.tensor().size() == 1)
    return;  // as in ONNX Runtime
  const bool fits = std::equal(shape.begin(), shape.end(), info.shape->begin(), info.shape->end(),
                               [](int64_t given, Dim declared) { return declared.may_be(given); });
  SARD_REQUIRE(fits, ErrorCode::kInvalidArgument,
               "input '{}' has the wrong shape: expected {}, but got {}", port.name,
               expectation(port), to_string(value));
}

void fail_missing_inputs(std::span<const Port> ports, FunctionRef<bool(size_t)> is_missing) {
  std::vector<std::string> names;
  std::vector<std::string> types;
  for (size_t index = 0; index < ports.size(); ++index) {
    if (!is_missing(index)) continue;
    names.push_back(ports[index].name);
    types.push_back(expectation(ports[index]));
  }
  fail(ErrorCode::kInvalidArgument, "missing input{} {}", names.size() == 1 ? "" : "s",
       folded_list(names, types));
}

size_t find_port(std::span<const Port> ports, std::string_view name, std::string_view role) {
  const auto match = std::ranges::find(ports, name, &Port::name);
  if (match != ports.end()) return match - ports.begin();
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(port.name);
  fail(ErrorCode::kInvalidArgument, "unknown {} '{}'; the model's {}s are: {}", role, name, role,
       folded_list(names));
}

}  // namespace sard
