// An OperatorDef's signature and attribute list, parsed, and the checks that follow from them.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "registry/operator.h"

namespace sard {

// An element type in a signature: one of the definition's variables, or a fixed type.
struct ElementPattern {
  int variable = -1;
  DType fixed = DType::kUndefined;
};

struct Parameter {
  std::string_view name;
  std::string_view type_text;
  bool optional = false;
  bool variadic = false;
  bool any = false;
  bool sequence = false;
  bool map = false;
  ElementPattern key;
  ElementPattern element;
};

struct AttributeSpec {
  std::string_view name;
  std::string_view kind;  // an attribute_kind(), or "graph"
};

struct Signature {
  // The definition must outlive the signature.
  explicit Signature(const OperatorDef& source);

  // The parameter that a position falls on; null past the last.
  const Parameter* input_at(size_t index) const;
  const Parameter* output_at(size_t index) const;

  void check_attribute(std::string_view name, std::string_view kind) const;

  // Checks arity and types, and returns the output types; those that do not follow are undefined.
  std::vector<Type> resolve_types(std::span<const Type> input_types, size_t output_count) const;

  // Checks an output type that the shape rule chose.
  void check_output_type(size_t index, const Type& type) const;

  const OperatorDef& definition;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<AttributeSpec> attributes;
};

}  // namespace sard
