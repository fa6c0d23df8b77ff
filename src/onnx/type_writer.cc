#include "onnx/type_writer.h"

#include "onnx/fields.h"

namespace sard::onnx {
namespace {

void write_shape(Writer& out, const Dims& shape, std::span<const std::string> dim_names) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    write_message(out, ShapeField::kDim, [&](Writer& dim) {
      if (shape[axis].known()) {
        dim.add_int64(DimField::kValue, shape[axis].value());
      } else if (axis < std::ssize(dim_names) && !dim_names[axis].empty()) {
        write_text(dim, DimField::kName, dim_names[axis]);
      }
    });
  }
}

void write_type_fields(Writer& out, ValueInfo info, std::span<const std::string> dim_names) {
  Type& type = info.type;
  if (type.optional || type.sequence) {
    const uint32_t field = type.optional ? TypeField::kOptional : TypeField::kSequence;
    (type.optional ? type.optional : type.sequence) = false;
    write_message(out, field, [&](Writer& container) {
      write_type(container, ContainerTypeField::kItem, info, dim_names);
    });
  } else if (type.is_map()) {
    write_message(out, TypeField::kMap, [&](Writer& map) {
      map.add_int32(MapTypeField::kKey, static_cast<int>(type.key));
      write_type(map, MapTypeField::kValue, {{type.element}});
    });
  } else {
    write_message(out, TypeField::kTensor, [&](Writer& tensor) {
      tensor.add_int32(TensorTypeField::kElement, static_cast<int>(type.element));
      if (!info.shape) return;
      write_message(tensor, TensorTypeField::kShape,
                    [&](Writer& shape) { write_shape(shape, *info.shape, dim_names); });
    });
  }
}

}  // namespace

void write_type(Writer& out, uint32_t field, const ValueInfo& info,
                std::span<const std::string> dim_names) {
  write_message(out, field, [&](Writer& type) { write_type_fields(type, info, dim_names); });
}

void write_declaration(Writer& out, uint32_t field, std::string_view name, const ValueInfo& info,
                       std::span<const std::string> dim_names) {
  write_message(out, field, [&](Writer& declaration) {
    write_text(declaration, ValueInfoField::kName, name);
    write_type(declaration, ValueInfoField::kType, info, dim_names);
  });
}

}  // namespace sard::onnx
