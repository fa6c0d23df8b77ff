#include "onnx/attribute_writer.h"

#include <algorithm>

#include "onnx/fields.h"
#include "onnx/type_writer.h"

namespace sard::onnx {
namespace {

// The field for each kind of Attribute that can be left once functions are inlined.
constexpr std::array<uint32_t, 9> kFieldOfKind = {
    AttributeField::kInt,     AttributeField::kFloat,   AttributeField::kString,
    AttributeField::kTensor,  AttributeField::kInts,    AttributeField::kFloats,
    AttributeField::kStrings, AttributeField::kTensors, AttributeField::kTypeProto};

struct AttributeValueWriter {
  void operator()(int64_t value) const { out.add_int64(field, value); }
  void operator()(float value) const { out.add_float(field, value); }
  void operator()(const std::string& value) const { write_text(out, field, value); }
  void operator()(const Tensor& value) const {
    write_message(out, field, [&](Writer& tensor) { write_tensor(tensor, value, {}); });
  }
  void operator()(const ValueInfo& value) const { write_type(out, field, value); }
  void operator()(const AttributeReference& /*value*/) const {}
  template <class T>
  void operator()(const std::vector<T>& list) const {
    for (const T& item : list) (*this)(item);
  }

  Writer& out;
  uint32_t field;
};

void write_name_and_type(Writer& out, std::string_view name, uint32_t value_field) {
  write_text(out, AttributeField::kName, name);
  out.add_int64(AttributeField::kType, std::ranges::find(kFieldOfAttributeType, value_field) -
                                           kFieldOfAttributeType.begin());
}

}  // namespace

void write_attribute(Writer& node, std::string_view name, const Attribute& value) {
  SARD_REQUIRE(value.index() < kFieldOfKind.size(), ErrorCode::kInternal,
               "attribute '{}' is still a reference", name);
  const uint32_t field = kFieldOfKind[value.index()];
  write_message(node, NodeField::kAttribute, [&](Writer& out) {
    write_name_and_type(out, name, field);
    std::visit(AttributeValueWriter{out, field}, value);
  });
}

void write_graph_attribute(Writer& node, std::string_view name, FunctionRef<void(Writer&)> fill) {
  write_message(node, NodeField::kAttribute, [&](Writer& out) {
    write_name_and_type(out, name, AttributeField::kGraph);
    write_message(out, AttributeField::kGraph, fill);
  });
}

}  // namespace sard::onnx
