#include "passes/resolve/early_facts.h"

namespace sard {
namespace {

using Number = std::optional<int64_t>;

template <class T>
const T* attribute_if(const Node& node, std::string_view name) {
  const auto entry = node.attributes.entries().find(name);
  return entry != node.attributes.entries().end() ? std::get_if<T>(&entry->second) : nullptr;
}

Number constant_number(const Node& node) {
  if (const auto* tensor = attribute_if<Tensor>(node, "value")) {
    return facts_of_constant(*tensor).number;
  }
  const auto* number = attribute_if<int64_t>(node, "value_int");
  return number != nullptr ? Number(*number) : Number();
}

// Of And, where `decisive` is 0, and of Or, where it is 1.
Number logical_number(Number left, Number right, int64_t decisive) {
  if (left == decisive || right == decisive) return decisive;
  return left && right ? Number(1 - decisive) : Number();
}

Number number_of(const Node& node, const EarlyFacts& first, const EarlyFacts& second) {
  if (node.is("Constant")) return constant_number(node);
  if (node.is("OptionalHasElement") && (first.absent || first.never_empty)) return !first.absent;
  if (node.is("And")) return logical_number(first.number, second.number, 0);
  if (node.is("Or")) return logical_number(first.number, second.number, 1);
  if (!first.number) return std::nullopt;
  if (node.is("Not")) return *first.number == 0;
  if (node.is("Equal") && second.number) return *first.number == *second.number;
  if (node.is("Xor") && second.number) return *first.number != *second.number;
  const auto* target = node.is("Cast") ? attribute_if<int64_t>(node, "to") : nullptr;
  if (target != nullptr && *target == static_cast<int64_t>(DType::kBool)) return *first.number != 0;
  return std::nullopt;
}

}  // namespace

EarlyFacts facts_of_constant(const Tensor& tensor) {
  EarlyFacts facts = {.never_empty = true};
  if (tensor.size() == 1 && (kIntegerTypes | DType::kBool).contains(tensor.type())) {
    facts.number = to_integer(tensor, "the constant");
  }
  return facts;
}

EarlyFacts facts_of_outputs(const Node& node, std::span<const EarlyFacts> inputs) {
  const auto input = [&](size_t index) {
    return index < inputs.size() ? inputs[index] : EarlyFacts{.absent = true};
  };
  if (node.is("Identity") && inputs.size() == 1) return inputs[0];
  return {.never_empty = !node.is("Optional") && !node.is("If") && !node.is("Loop"),
          .number = number_of(node, input(0), input(1))};
}

}  // namespace sard
