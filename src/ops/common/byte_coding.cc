#include "ops/common/byte_coding.h"

#include <cstring>

#include "tensor/convert.h"

namespace sard::ops {

void set_coding(Attributes& attributes, const std::string& name,
                const kernels::ByteCoding& coding) {
  attributes.set(name, Floats{coding.scale, static_cast<float>(coding.zero_point),
                              coding.is_signed ? 1.0F : 0.0F, coding.low, coding.high});
}

std::optional<kernels::ByteCoding> find_coding(const Attributes& attributes,
                                               const std::string& name) {
  const Floats& list = attributes.get_floats(name);
  if (list.empty()) return std::nullopt;
  return kernels::ByteCoding{list[0], static_cast<int32_t>(list[1]), list[2] != 0, list[3],
                             list[4]};
}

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
