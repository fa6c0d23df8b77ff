#include "onnx/type_reader.h"

#include "onnx/fields.h"
#include "onnx/wire.h"

namespace sard::onnx {
namespace {

Dims read_shape(std::string_view bytes, std::vector<std::string>* dim_names,
                std::vector<std::string>* denotations) {
  Dims dims;
  for (Message shape(bytes); shape.next(ShapeField::kDim);) {
    int64_t number = -1;  // exporters write this, too, for a dimension that they do not know
    std::string_view name;
    std::string_view denotation;
    for (Message dim(shape.bytes()); dim.next();) {
      switch (dim.field()) {
        case DimField::kValue: number = dim.integer(); break;
        case DimField::kName: name = dim.bytes(); break;
        case DimField::kDenotation: denotation = dim.bytes(); break;
        default: dim.skip();
      }
    }
    dims.push_back(number >= 0 ? Dim(number) : Dim());
    if (dim_names != nullptr) dim_names->emplace_back(name);
    if (denotations != nullptr) denotations->emplace_back(denotation);
  }
  return dims;
}

void read_tensor_type(std::string_view bytes, ValueInfo& info, std::vector<std::string>* dim_names,
                      std::vector<std::string>* denotations) {
  const bool has_one_shape = !info.type.sequence && !info.type.is_map();
  for (Message message(bytes); message.next();) {
    if (message.field() == TensorTypeField::kElement) {
      const int64_t number = message.integer();
      if (number != 0) info.type.element = dtype_from_onnx(number);
    } else if (message.field() == TensorTypeField::kShape && has_one_shape && !info.shape) {
      info.shape = read_shape(message.bytes(), dim_names, denotations);
    } else {
      message.skip();
    }
  }
}

std::string_view nested_type(std::string_view bytes, uint32_t field) {
  Message message(bytes);
  return message.next(field) ? message.bytes() : std::string_view();
}

DType read_key_type(std::string_view bytes) {
  Message message(bytes);
  return dtype_from_onnx(message.next(MapTypeField::kKey) ? message.integer() : 0);
}

void require_nesting(bool allowed) {
  SARD_REQUIRE(allowed, ErrorCode::kUnsupported,
               "the type nests containers in a way that Sard does not support; the deepest that it "
               "takes is optional(seq(map(key, tensor)))");
}

}  // namespace

ValueInfo read_type(std::string_view bytes, std::vector<std::string>* dim_names,
                    std::vector<std::string>* denotations) {
  ValueInfo info;
  Type& type = info.type;
  // Each container hands the walk over to its item's type.
  for (Message message(bytes); message.next();) {
    switch (message.field()) {
      case TypeField::kOptional:
        require_nesting(type.is_tensor());
        type.optional = true;
        message = Message(nested_type(message.bytes(), ContainerTypeField::kItem));
        break;
      case TypeField::kSequence:
        require_nesting(!type.sequence && !type.is_map());
        type.sequence = true;
        message = Message(nested_type(message.bytes(), ContainerTypeField::kItem));
        break;
      case TypeField::kMap: {
        require_nesting(!type.is_map());
        const std::string_view map = message.bytes();
        type.key = read_key_type(map);
        message = Message(nested_type(map, MapTypeField::kValue));
        break;
      }
      case TypeField::kTensor:
      case TypeField::kSparseTensor:
        read_tensor_type(message.bytes(), info, dim_names, denotations);
        return info;
      case TypeField::kOpaque: fail(ErrorCode::kUnsupported, "opaque types are not supported");
      default: message.skip();
    }
  }
  return info;
}

ValueInfo read_type_hint(std::string_view bytes, std::vector<std::string>* dim_names) {
  try {
    return read_type(bytes, dim_names);
  } catch (const Error&) {
    if (dim_names != nullptr) dim_names->clear();
    return {};
  }
}

Declaration read_declaration(std::string_view bytes) {
  Declaration declaration;
  for (Message message(bytes); message.next();) {
    switch (message.field()) {
      case ValueInfoField::kName: declaration.name = message.bytes(); break;
      case ValueInfoField::kType: declaration.type = message.bytes(); break;
      default: message.skip();
    }
  }
  return declaration;
}

}  // namespace sard::onnx
