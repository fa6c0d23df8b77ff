// Reads TensorProto and SparseTensorProto.
#pragma once

#include <string_view>

#include "base/charges.h"
#include "onnx/external_data.h"
#include "onnx/input_file.h"
#include "tensor/tensor.h"

namespace sard::onnx {

// Where the messages that are being read come from.
struct Source {
  const InputFile* file = nullptr;  // whose mapping they lie in; null for the caller's bytes
  ExternalData external;
  MemoryCharge charge;  // for what takes far more room in memory than in a file

  void release(std::string_view part) const {
    if (file != nullptr) file->release(part);
  }
};

struct NamedTensor {
  std::string_view name;  // points into the message
  Tensor tensor;
};

NamedTensor read_tensor(std::string_view bytes, Source& source);

// The result is dense.
NamedTensor read_sparse_tensor(std::string_view bytes, Source& source);

}  // namespace sard::onnx
