// The numbers of the fields in ONNX's messages, for reading and writing.
#pragma once

#include <array>
#include <cstdint>

namespace sard::onnx {

struct ModelField {
  enum : uint32_t {
    kIrVersion = 1,
    kProducerName = 2,
    kProducerVersion = 3,
    kDomain = 4,
    kModelVersion = 5,
    kDocString = 6,
    kGraph = 7,
    kOpsetImport = 8,
    kMetadataProps = 14,
    kFunctions = 25,
  };
};

struct OpsetField {
  enum : uint32_t { kDomain = 1, kVersion = 2 };
};

struct EntryField {
  enum : uint32_t { kKey = 1, kValue = 2 };
};

struct FunctionField {
  enum : uint32_t {
    kName = 1,
    kInput = 4,
    kOutput = 5,
    kNode = 7,
    kOpsetImport = 9,
    kDomain = 10,
    kAttributeDefault = 11,
    kValueInfo = 12,
    kOverload = 13,
  };
};

struct GraphField {
  enum : uint32_t {
    kNode = 1,
    kName = 2,
    kInitializer = 5,
    kDocString = 10,
    kInput = 11,
    kOutput = 12,
    kValueInfo = 13,
    kSparseInitializer = 15,
  };
};

struct NodeField {
  enum : uint32_t {
    kInput = 1,
    kOutput = 2,
    kName = 3,
    kOpType = 4,
    kAttribute = 5,
    kDomain = 7,
    kOverload = 8,
  };
};

struct AttributeField {
  enum : uint32_t {
    kName = 1,
    kFloat = 2,
    kInt = 3,
    kString = 4,
    kTensor = 5,
    kGraph = 6,
    kFloats = 7,
    kInts = 8,
    kStrings = 9,
    kTensors = 10,
    kGraphs = 11,
    kTypeProto = 14,
    kTypeProtos = 15,
    kType = 20,
    kReference = 21,
    kSparseTensor = 22,
    kSparseTensors = 23,
  };
};

struct TensorField {
  enum : uint32_t {
    kDims = 1,
    kDataType = 2,
    kSegment = 3,
    kFloatData = 4,
    kInt32Data = 5,
    kStringData = 6,
    kInt64Data = 7,
    kName = 8,
    kRawData = 9,
    kDoubleData = 10,
    kUint64Data = 11,
    kExternalData = 13,
    kDataLocation = 14,
  };
};

struct SparseTensorField {
  enum : uint32_t { kValues = 1, kIndices = 2, kDims = 3 };
};

struct ValueInfoField {
  enum : uint32_t { kName = 1, kType = 2 };
};

struct TypeField {
  enum : uint32_t {
    kTensor = 1,
    kSequence = 4,
    kMap = 5,
    kOpaque = 7,
    kSparseTensor = 8,
    kOptional = 9,
  };
};

struct TensorTypeField {
  enum : uint32_t { kElement = 1, kShape = 2 };
};

// TypeProto.Sequence and TypeProto.Optional.
struct ContainerTypeField {
  enum : uint32_t { kItem = 1 };
};

struct MapTypeField {
  enum : uint32_t { kKey = 1, kValue = 2 };
};

struct ShapeField {
  enum : uint32_t { kDim = 1 };
};

struct DimField {
  enum : uint32_t { kValue = 1, kName = 2, kDenotation = 3 };
};

// SequenceProto and OptionalProto. An item's kind is numbered two below its field.
struct ContainerField {
  enum : uint32_t {
    kName = 1,
    kItemKind = 2,
    kTensor = 3,
    kSparseTensor = 4,
    kSequence = 5,
    kMap = 6,
    kOptional = 7,
  };
};

struct MapField {
  enum : uint32_t { kName = 1, kKeyType = 2, kKeys = 3, kStringKeys = 4, kValues = 5 };
};

// The field that holds an attribute's value, by the number of the attribute's type.
inline constexpr std::array<uint32_t, 15> kFieldOfAttributeType = {0,
                                                                   AttributeField::kFloat,
                                                                   AttributeField::kInt,
                                                                   AttributeField::kString,
                                                                   AttributeField::kTensor,
                                                                   AttributeField::kGraph,
                                                                   AttributeField::kFloats,
                                                                   AttributeField::kInts,
                                                                   AttributeField::kStrings,
                                                                   AttributeField::kTensors,
                                                                   AttributeField::kGraphs,
                                                                   AttributeField::kSparseTensor,
                                                                   AttributeField::kSparseTensors,
                                                                   AttributeField::kTypeProto,
                                                                   AttributeField::kTypeProtos};

inline constexpr int64_t kExternalLocation = 1;  // of TensorField::kDataLocation

}  // namespace sard::onnx
