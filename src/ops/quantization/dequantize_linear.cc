#include <algorithm>
#include <array>

#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/quantize.h"
#include "ops/quantization/scale_layout.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::dequantize_linear_op {

class DequantizeLinear final : public ScalingOperator {
 public:
  explicit DequantizeLinear(const NodeInfo& node)
      : ScalingOperator(node, node.attributes.get_int("output_dtype", 0) == 0
                                  ? node.input_type(1)
                                  : node.attributes.get_dtype("output_dtype")) {}

 private:
  void convert(const ScaledRun& run, const std::byte* input, std::byte* output) const override {
    std::array<float, ScaledRun::kMostVarying> tile;
    const bool direct = to_ == DType::kFloat32;
    const int64_t most = direct && kByteTypes.contains(from_) ? run.count : std::ssize(tile);
    for (int64_t done = 0; done < run.count; done += most) {
      const int64_t count = std::min(most, run.count - done);
      float* values = direct ? reinterpret_cast<float*>(output) + done : tile.data();
      dequantize(run, input + done * element_size(from_), values, count);
      if (direct) continue;
      convert_elements(DType::kFloat32, values, to_, output + done * element_size(to_), count);
    }
  }

  void dequantize(const ScaledRun& run, const void* input, float* values, int64_t count) const {
    using kernels::Binary;
    if (kByteTypes.contains(from_)) {
      return kernels::dequantize({run.scales, run.zero_points, run.shared, from_ == DType::kInt8},
                                 static_cast<const uint8_t*>(input), values, count);
    }
    convert_elements(from_, input, DType::kFloat32, values, count);
    if (run.shared) {
      kernels::apply_binary(Binary::kSubtract, values, *run.zero_points, values, count);
      kernels::apply_binary(Binary::kMultiply, values, *run.scales, values, count);
    } else {
      kernels::apply_binary(Binary::kSubtract, values, run.zero_points, values, count);
      kernels::apply_binary(Binary::kMultiply, values, run.scales, values, count);
    }
  }
};

constexpr TypeSet kOutputTypes = kHalfTypes | DType::kFloat32;

SARD_OPERATORS({.name = "DequantizeLinear",
                .since = 10,
                .signature = "x:T1, x_scale:T2, x_zero_point?:T1 -> y:T3",
                .types = {{{"T1", kQuantizedTypes | DType::kInt32},
                           {"T2", kOutputTypes | DType::kFloat8E8M0},
                           {"T3", kOutputTypes}}},
                .attributes = "axis:int, block_size:int, output_dtype:int",
                .traits = kKeepUnfolded,
                .create = make<DequantizeLinear>})

}  // namespace sard::ops::dequantize_linear_op
