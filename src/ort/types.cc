#include "ort/types.h"

#include <array>

namespace sard::ort {
namespace {

// The types before these are numbered as in ONNX.
constexpr int kFirstRenumbered = 24;
constexpr std::array<SardType, 3> kRenumbered = {SARD_UINT2, SARD_INT2, SARD_FLOAT8E8M0};

OrtTypeInfo holding(ONNXType kind, OrtTypeInfo held, SardType key = SARD_UNDEFINED) {
  OrtTypeInfo info = {kind};
  info.container.held = std::make_shared<OrtTypeInfo>(std::move(held));
  info.container.key = to_ort(key);
  return info;
}

void add_tensor_info(Table& table) {
  using Info = OrtTensorTypeAndShapeInfo;
  table.add("CreateTensorTypeAndShapeInfo", [](Info*& out) { out = new Info; });
  table.add_release<Info>("ReleaseTensorTypeAndShapeInfo");
  table.add("SetTensorElementType",
            [](Info& info, ONNXTensorElementDataType type) { info.type = type; });
  table.add("SetDimensions", [](Info& info, const int64_t* first, size_t count) {
    const std::span dims = list_of(first, count);
    info.dims.assign(dims.begin(), dims.end());
    info.has_shape = true;
  });
  table.add("SetSymbolicDimensions", [](Info& info, const char** names, size_t count) {
    info.names.clear();
    for (const char* name : list_of(names, count)) info.names.emplace_back(required(name));
    info.dims.resize(std::max(count, info.dims.size()), -1);
    info.has_shape = true;
  });
  table.add("GetTensorElementType",
            [](const Info& info, ONNXTensorElementDataType& out) { out = info.type; });
  table.add("GetDimensionsCount", [](const Info& info, size_t& out) { out = info.dims.size(); });
  table.add("GetDimensions", [](const Info& info, int64_t* dims, size_t room) {
    const std::span wanted = list_of(dims, std::min(room, info.dims.size()));
    std::copy_n(info.dims.begin(), wanted.size(), wanted.begin());
  });
  table.add("GetSymbolicDimensions", [](const Info& info, const char** names, size_t room) {
    for (size_t axis = 0; axis < std::min(room, info.dims.size()); ++axis)
      required(names)[axis] = axis < info.names.size() ? info.names[axis].c_str() : "";
  });
  table.add("GetTensorShapeElementCount", [](const Info& info, size_t& out) {
    out = 1;
    for (const int64_t dim : info.dims) out *= dim;
    if (std::ranges::any_of(info.dims, [](int64_t dim) { return dim < 0; })) out = SIZE_MAX;
  });
  table.add_plain("TensorTypeAndShape_HasShape",
                  [](const Info* info) { return info != nullptr && info->has_shape; });
}

}  // namespace

ONNXTensorElementDataType to_ort(SardType type) {
  const auto found = std::ranges::find(kRenumbered, type);
  if (found != kRenumbered.end())
    return static_cast<ONNXTensorElementDataType>(kFirstRenumbered + (found - kRenumbered.begin()));
  return static_cast<ONNXTensorElementDataType>(type < kFirstRenumbered ? type : SARD_UNDEFINED);
}

SardType to_sard(ONNXTensorElementDataType type) {
  if (type <= 0 || type >= kFirstRenumbered + std::ssize(kRenumbered))
    refuse("{} is not an element type", static_cast<int>(type));
  const SardType own = type < kFirstRenumbered ? type : kRenumbered[type - kFirstRenumbered];
  if (own >= SARD_UINT4 && own != SARD_FLOAT8E8M0)
    lack("tensors of {} cannot pass through this interface", sard_type_name(own));
  return own;
}

OrtTensorTypeAndShapeInfo tensor_info_of(ValueRef tensor) {
  return {to_ort(tensor.type()), {tensor.dims().begin(), tensor.dims().end()}, {}, true};
}

OrtTypeInfo type_info_of(ValueRef value) {
  const auto elements = [](ValueRef tensor) {
    return OrtTypeInfo{ONNX_TYPE_TENSOR, {to_ort(tensor.type())}};
  };
  if (value.kind() == SARD_TENSOR) return {ONNX_TYPE_TENSOR, tensor_info_of(value)};
  if (value.kind() == SARD_MAP)
    return holding(ONNX_TYPE_MAP, elements(value.map_values()), value.map_keys().type());
  if (value.kind() != SARD_SEQUENCE) return {};
  const ValueRef first = value.item(0);
  return holding(ONNX_TYPE_SEQUENCE,
                 first.kind() == SARD_MAP ? type_info_of(first) : elements(first));
}

OrtTypeInfo type_info_of(const Port& port) {
  OrtTypeInfo info = {ONNX_TYPE_TENSOR, {to_ort(port.element_type)}};
  if (port.kind == SARD_TENSOR && port.shape) {
    info.tensor.has_shape = true;
    for (const Dimension& dim : *port.shape) {
      info.tensor.dims.push_back(dim.size);
      info.tensor.names.push_back(dim.name);
    }
  }
  if (port.key_type != SARD_UNDEFINED)
    info = holding(ONNX_TYPE_MAP, std::move(info), port.key_type);
  if (port.kind == SARD_SEQUENCE) info = holding(ONNX_TYPE_SEQUENCE, std::move(info));
  return port.optional ? holding(ONNX_TYPE_OPTIONAL, std::move(info)) : info;
}

void add_types(Table& table) {
  add_tensor_info(table);
  using Info = const OrtTypeInfo&;
  table.add_release<OrtTypeInfo>("ReleaseTypeInfo");
  table.add("GetOnnxTypeFromTypeInfo", [](Info info, ONNXType& out) { out = info.kind; });
  table.add("GetDenotationFromTypeInfo", [](Info, const char*& text, size_t& length) {
    text = "";
    length = 0;
  });
  table.add("CastTypeInfoToTensorInfo", [](Info info, const OrtTensorTypeAndShapeInfo*& out) {
    out = info.kind == ONNX_TYPE_TENSOR ? &info.tensor : nullptr;
  });
  table.add("CastTypeInfoToMapTypeInfo", [](Info info, const OrtMapTypeInfo*& out) {
    out = info.kind == ONNX_TYPE_MAP ? &info.container : nullptr;
  });
  table.add("CastTypeInfoToSequenceTypeInfo", [](Info info, const OrtSequenceTypeInfo*& out) {
    out = info.kind == ONNX_TYPE_SEQUENCE ? &info.container : nullptr;
  });
  table.add("CastTypeInfoToOptionalTypeInfo", [](Info info, const OrtOptionalTypeInfo*& out) {
    out = info.kind == ONNX_TYPE_OPTIONAL ? &info.container : nullptr;
  });
  table.add("GetMapKeyType",
            [](const OrtMapTypeInfo& map, ONNXTensorElementDataType& out) { out = map.key; });
  table.add("GetMapValueType",
            [](const OrtMapTypeInfo& map, OrtTypeInfo*& out) { out = new OrtTypeInfo(*map.held); });
  table.add("GetSequenceElementType", [](const OrtSequenceTypeInfo& sequence, OrtTypeInfo*& out) {
    out = new OrtTypeInfo(*sequence.held);
  });
  table.add("GetOptionalContainedTypeInfo",
            [](const OrtOptionalTypeInfo& optional, OrtTypeInfo*& out) {
              out = new OrtTypeInfo(*optional.held);
            });
  // Their OrtTypeInfo owns them.
  table.add_plain("ReleaseMapTypeInfo", [](OrtMapTypeInfo*) {});
  table.add_plain("ReleaseSequenceTypeInfo", [](OrtSequenceTypeInfo*) {});
}

}  // namespace sard::ort
