// Reads TensorProto and SparseTensorProto.
#pragma once

#include <string_view>

#include "base/charges.h"
#include "base/function_ref.h"
#include "onnx/external_data.h"
#include "onnx/message_file.h"
#include "onnx/model_reader.h"
#include "tensor/tensor.h"

namespace sard::onnx {

// Where the messages that are being read come from.
struct Source {
  const MessageFile* file = nullptr;  // in whose bytes they lie; null for the caller's bytes
  ExternalData external;
  Replacements replacements;  // Each is taken out as it is used.
  MemoryCharge charge;        // for what takes far more room in memory than in a file

  // The only way to a tensor's raw or float elements, which may still be on disk.
  void copy(std::string_view part, void* to) const;
  // Frees a message that has been read, except for `kept`, which is empty or lies in it.
  void discard(std::string_view message, std::string_view kept = {}) const;
  // Runs `parse`. If a file changes before it ends, throws kFile, whatever `parse` made of it.
  void read_unchanged(FunctionRef<void()> parse) const;
};

struct NamedTensor {
  std::string_view name;  // points into the message
  Tensor tensor;
};

NamedTensor read_tensor(std::string_view bytes, Source& source);

// The same, unless the source has a replacement of its name.
NamedTensor read_initializer(std::string_view bytes, Source& source);

// The result is dense.
NamedTensor read_sparse_tensor(std::string_view bytes, Source& source);

}  // namespace sard::onnx
