// What the fused operators on bytes share with the passes that make them.
#pragma once

#include <optional>
#include <string>

#include "ir/attributes.h"
#include "kernels/quantize.h"

namespace sard::ops {

inline constexpr TypeSet kByteTypes = DType::kInt8 | DType::kUint8;

// IntegerLinear and IntegerConv take X, W, a bias and an addend like their float namesakes, and
// then these. The last three are constants with an element for each column or filter.
enum IntegerInput : uint8_t {
  kXScaleInput = 4,
  kXZeroPointInput,
  kWScalesInput,
  kWZeroPointsInput,
  kSumBiasInput,
  kIntegerInputCount
};

inline DType type_of(const kernels::ByteCoding& coding) {
  return coding.is_signed ? DType::kInt8 : DType::kUint8;
}

// A coding is held in one attribute, as a list of floats.
void set_coding(Attributes& attributes, const std::string& name, const kernels::ByteCoding& coding);
std::optional<kernels::ByteCoding> find_coding(const Attributes& attributes,
                                               const std::string& name);

// `count` numbers of the given type, from a parameter that holds one or as many. An absent one
// gives zeros.
Tensor one_for_each(const Tensor* parameter, int64_t count, DType type);

}  // namespace sard::ops
