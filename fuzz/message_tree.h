// An ONNX model as a tree of protobuf fields, which can be changed and written again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sard::fuzz {

enum class Kind {
  // Leaves.
  kVarint,
  kFixed32,
  kFixed64,
  kBytes,
  // Messages.
  kModel,
  kOpset,
  kFunction,
  kGraph,
  kNode,
  kAttribute,
  kTensor,
  kValueInfo,
  kType,
  kTensorType,
  kShape,
  kDim,
};

struct Field {
  uint32_t number = 0;
  Kind kind = Kind::kVarint;
  int64_t bits = 0;
  std::string bytes;
  std::vector<Field> children;

  // The children of this number.
  std::vector<Field*> all(uint32_t wanted);
  // The first of them, which is added if there is none.
  Field& child(uint32_t wanted, Kind kind_if_new);
  void erase(const Field* child);
  // Every message of this kind, at any depth.
  std::vector<Field*> descendants(Kind wanted);
};

std::optional<Field> parse_model(std::string_view bytes);
std::string serialize(const Field& message);

}  // namespace sard::fuzz
