// The end that IntegerLinear and IntegerConv share. They give floats, like Linear and Conv, or
// bytes.
#pragma once

#include "kernels/gemm/integer_gemm.h"
#include "ops/common/byte_coding.h"
#include "ops/fused/byte_broadcast.h"
#include "ops/fused/fused_epilogue.h"

namespace sard::ops {

class IntegerEpilogue {
 public:
  struct Plan {
    FusedEpilogue::Plan shared;
    Scratch<uint8_t> product;  // if a byte addend broadcasts, like the next
    ByteBroadcast broadcast;
  };

  explicit IntegerEpilogue(const Attributes& attributes);

  DType output_type() const;
  void prepare(PrepareContext& context, const Shape& product, Plan& plan) const;
  // `compute` writes the dense product.
  void run(RunContext& context, const Plan& plan,
           FunctionRef<void(const kernels::IntegerOutput&)> compute) const;

 private:
  FusedEpilogue floats_;
  std::optional<kernels::ByteCoding> coding_;
  std::optional<kernels::ByteArithmetic> addition_;
};

// The only element of an input, or 0 if it is absent.
int32_t zero_point_at(const RunContext& context, size_t input);

constexpr OperatorDef integer_product(std::string_view name, uint32_t traits, Factory* create) {
  return {.name = name,
          .domain = kFusedDomain,
          .signature =
              "X:TX, W:TW, bias?:float, addend?:TA, x_scale:float, x_zero_point?:TX, "
              "w_scales:float, w_zero_points:int32, sum_bias?:int32 -> Y:TY",
          .types = {{{"TX", kByteTypes},
                     {"TW", kByteTypes},
                     {"TA", kByteTypes | DType::kFloat32},
                     {"TY", kByteTypes | DType::kFloat32}}},
          .traits = traits | kHasEpilogue | kRequantizes,
          .create = create};
}

}  // namespace sard::ops
