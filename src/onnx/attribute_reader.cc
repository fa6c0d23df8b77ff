#include "onnx/attribute_reader.h"

#include "onnx/fields.h"
#include "onnx/type_reader.h"
#include "onnx/wire.h"

namespace sard::onnx {
namespace {

// All that an AttributeProto holds. Its type selects one of the values.
struct AttributeFields {
  std::string_view name;
  std::string_view reference;
  int64_t type = 0;
  uint32_t last_value_field = 0;
  float real = 0;
  int64_t integer = 0;
  std::string_view text;
  std::string_view type_proto;
  Floats floats;
  Ints ints;
  Strings strings;
  // Still encoded, since a few bytes can stand for a large tensor that the type does not select.
  std::vector<std::string_view> tensors;
  std::vector<std::string_view> sparse_tensors;
  std::vector<std::string_view> graphs;
};

// Returns false for a field that holds no value.
bool read_value_field(Message& message, Source& source, AttributeFields& fields) {
  switch (message.field()) {
    case AttributeField::kFloat: fields.real = message.real(); break;
    case AttributeField::kInt: fields.integer = message.integer(); break;
    case AttributeField::kString: fields.text = message.bytes(); break;
    case AttributeField::kFloats: message.append_to(fields.floats); break;
    case AttributeField::kInts: message.append_to(fields.ints); break;
    case AttributeField::kStrings: message.append_to(fields.strings); break;
    case AttributeField::kTypeProto:
    case AttributeField::kTypeProtos: fields.type_proto = message.bytes(); break;
    case AttributeField::kGraph:
    case AttributeField::kGraphs: fields.graphs.push_back(message.bytes()); break;
    case AttributeField::kTensor:
    case AttributeField::kTensors:
      source.charge.add(sizeof(Tensor));
      fields.tensors.push_back(message.bytes());
      break;
    case AttributeField::kSparseTensor:
    case AttributeField::kSparseTensors:
      source.charge.add(sizeof(Tensor));
      fields.sparse_tensors.push_back(message.bytes());
      break;
    default: return false;
  }
  return true;
}

AttributeFields read_attribute_fields(std::string_view bytes, Source& source) {
  AttributeFields fields;
  for (Message message(bytes); message.next();) {
    const uint32_t field = message.field();
    if (field == AttributeField::kName) {
      fields.name = message.bytes();
    } else if (field == AttributeField::kType) {
      fields.type = message.integer();
    } else if (field == AttributeField::kReference) {
      fields.reference = message.bytes();
    } else if (read_value_field(message, source, fields)) {
      fields.last_value_field = field;
    } else {
      message.skip();
    }
  }
  return fields;
}

// The field that holds the value. The oldest files give no type, and set only that field.
uint32_t value_field(const AttributeFields& fields) {
  if (fields.type == 0) return fields.last_value_field;
  SARD_REQUIRE(fields.type > 0 && fields.type < std::ssize(kFieldOfAttributeType),
               "attribute '{}' has the unknown type {}", fields.name, fields.type);
  return kFieldOfAttributeType[fields.type];
}

std::vector<Tensor> read_tensors(const AttributeFields& fields, uint32_t field, Source& source) {
  const bool dense = field == AttributeField::kTensor || field == AttributeField::kTensors;
  std::vector<Tensor> tensors;
  for (const std::string_view bytes : dense ? fields.tensors : fields.sparse_tensors) {
    tensors.push_back(
        (dense ? read_tensor(bytes, source) : read_sparse_tensor(bytes, source)).tensor);
  }
  return tensors;
}

Attribute take_value(AttributeFields& fields, uint32_t field, Source& source) {
  if (!fields.reference.empty()) return AttributeReference{std::string(fields.reference)};
  switch (field) {
    case AttributeField::kFloat: return fields.real;
    case AttributeField::kInt: return fields.integer;
    case AttributeField::kString: return std::string(fields.text);
    case AttributeField::kFloats: return std::move(fields.floats);
    case AttributeField::kInts: return std::move(fields.ints);
    case AttributeField::kStrings: return std::move(fields.strings);
    case AttributeField::kTypeProto: return read_type(fields.type_proto);
    case AttributeField::kTensors:
    case AttributeField::kSparseTensors: return read_tensors(fields, field, source);
    case AttributeField::kTensor:
    case AttributeField::kSparseTensor: {
      std::vector<Tensor> tensors = read_tensors(fields, field, source);
      SARD_REQUIRE(tensors.size() == 1, "attribute '{}' must hold one tensor, but holds {}",
                   fields.name, tensors.size());
      return std::move(tensors[0]);
    }
    default:
      fail(ErrorCode::kUnsupported, "attribute '{}' is a list of types, which no operator takes",
           fields.name);
  }
}

}  // namespace

void read_attribute(std::string_view bytes, Source& source, Attributes& attributes,
                    std::vector<GraphAttribute>& graphs) {
  AttributeFields fields = read_attribute_fields(bytes, source);
  SARD_REQUIRE(!fields.name.empty(), "an attribute has no name");
  SARD_REQUIRE(!attributes.has(fields.name), "attribute '{}' is given twice", fields.name);
  const uint32_t field = value_field(fields);
  const bool holds_graphs = field == AttributeField::kGraph || field == AttributeField::kGraphs;
  // With neither a type nor a value, it is an old file's empty list, which is as good as none.
  if (fields.reference.empty() && (holds_graphs || field == 0)) {
    for (const std::string_view graph : fields.graphs) graphs.push_back({fields.name, graph});
    return;
  }
  attributes.set(fields.name, take_value(fields, field, source));
  source.discard(bytes);
}

}  // namespace sard::onnx
