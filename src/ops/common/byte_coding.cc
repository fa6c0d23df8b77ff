#include "ops/common/byte_coding.h"

#include <cstring>

#include "tensor/convert.h"

namespace sard::ops {

Tensor one_for_each(const Tensor* parameter, int64_t count, DType type) {
  if (parameter == nullptr) return Tensor::zeros(type, {count});
  const Tensor given = converted(*parameter, type);
  if (given.size() == count) return given.retained().reshaped({count});
  Tensor values(type, {count});
  for (int64_t at = 0; at < values.byte_size(); at += given.byte_size())
    std::memcpy(values.bytes() + at, given.bytes(), given.byte_size());
  return values;
}

}  // namespace sard::ops
