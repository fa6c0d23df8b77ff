// Descriptions of types and shapes.
#pragma once

#include "ort/table.h"

enum ONNXTensorElementDataType : int { ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED = 0 };
enum ONNXType : int {
  ONNX_TYPE_UNKNOWN = 0,
  ONNX_TYPE_TENSOR = 1,
  ONNX_TYPE_SEQUENCE = 2,
  ONNX_TYPE_MAP = 3,
  ONNX_TYPE_OPTIONAL = 6
};

struct OrtTensorTypeAndShapeInfo {
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  std::vector<int64_t> dims;       // -1 where free
  std::vector<std::string> names;  // of the first ones
  bool has_shape = false;
};

struct OrtTypeInfo;

// These are three views of what a container holds.
struct OrtSequenceTypeInfo {
  std::shared_ptr<const OrtTypeInfo> held;
};
struct OrtOptionalTypeInfo : OrtSequenceTypeInfo {};
struct OrtMapTypeInfo : OrtOptionalTypeInfo {
  ONNXTensorElementDataType key;
};

struct OrtTypeInfo {
  ONNXType kind = ONNX_TYPE_UNKNOWN;
  OrtTensorTypeAndShapeInfo tensor;
  OrtMapTypeInfo container = {};
};

namespace sard::ort {

ONNXTensorElementDataType to_ort(SardType type);
// Throws for the types that ONNX Runtime packs several to a byte.
SardType to_sard(ONNXTensorElementDataType type);

OrtTensorTypeAndShapeInfo tensor_info_of(ValueRef tensor);
OrtTypeInfo type_info_of(ValueRef value);
OrtTypeInfo type_info_of(const Port& port);

}  // namespace sard::ort
