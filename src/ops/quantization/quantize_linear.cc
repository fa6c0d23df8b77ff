#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/elementwise/activation.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/quantize.h"
#include "ops/quantization/scale_layout.h"
#include "registry/operator.h"
#include "tensor/narrow_floats.h"

namespace sard::ops::quantize_linear_op {

using Tile = std::array<float, ScaledRun::kMostVarying>;

DType output_type(const NodeInfo& node) {
  if (node.attributes.get_int("output_dtype", 0) == 0) {
    return node.has_input(2) ? node.input_type(2) : DType::kUint8;
  }
  const DType type = node.attributes.get_dtype("output_dtype");
  SARD_REQUIRE(!node.has_input(2) || node.input_type(2) == type,
               "output_dtype is {}, but the zero point is {}", type, node.input_type(2));
  return type;
}

// The type in which the data is divided by the scale.
DType precision(const NodeInfo& node) {
  if (node.attributes.get_int("precision", 0) != 0) {
    const DType type = node.attributes.get_dtype("precision");
    SARD_REQUIRE(kFloatTypes.contains(type), "precision must be one of {}, not {}", kFloatTypes,
                 type);
    return type;
  }
  if (node.input_type(1) == DType::kInt32) return DType::kFloat64;
  return kHalfTypes.contains(node.input_type(1)) ? node.input_type(1) : DType::kFloat32;
}

kernels::Activation saturation(DType type) {
  const auto codes = static_cast<float>(int64_t{1} << element_bits(type));
  const bool is_signed = (kSignedTypes | DType::kInt4 | DType::kInt2).contains(type);
  const float low = is_signed ? -codes / 2 : 0;
  return {kernels::Activation::Kind::kClamp, low, low + codes - 1};
}

class QuantizeLinear final : public ScalingOperator {
 public:
  explicit QuantizeLinear(const NodeInfo& node)
      : ScalingOperator(node, output_type(node)),
        precision_(precision(node)),
        options_{node.attributes.get_flag("saturate", true)},
        shifts_(node.has_input(2)) {}

 private:
  void convert(const ScaledRun& run, const std::byte* input, std::byte* output) const override {
    if (from_ == DType::kFloat32 && precision_ == from_ && kByteTypes.contains(to_)) {
      return kernels::quantize({run.scales, run.zero_points, run.shared, to_ == DType::kInt8},
                               reinterpret_cast<const float*>(input),
                               reinterpret_cast<uint8_t*>(output), run.count);
    }
    for (int64_t done = 0; done < run.count; done += ScaledRun::kMostVarying) {
      quantize_tile(run, input + done * element_size(from_), output + done * element_size(to_),
                    std::min(ScaledRun::kMostVarying, run.count - done));
    }
  }

  void round_to_precision(float* values, int64_t count) const {
    if (precision_ == DType::kFloat32) return;
    std::array<uint16_t, ScaledRun::kMostVarying> halves;
    narrow_floats(values, precision_, halves.data(), count, {});
    widen_floats(precision_, halves.data(), values, count);
  }

  void divide(const ScaledRun& run, const void* input, float* quotients, int64_t count) const {
    const int64_t step = run.shared ? 0 : 1;
    if (precision_ == DType::kFloat64) {
      std::array<double, ScaledRun::kMostVarying> values;
      convert_elements(from_, input, precision_, values.data(), count);
      for (int64_t index = 0; index < count; ++index) {
        quotients[index] = round_to_odd(values[index] / run.scales[index * step]);
      }
      return;
    }
    Tile scales;
    if (run.shared) {
      std::fill_n(scales.begin(), count, *run.scales);
    } else {
      std::copy_n(run.scales, count, scales.begin());
    }
    convert_elements(from_, input, DType::kFloat32, quotients, count);
    round_to_precision(scales.data(), count);
    round_to_precision(quotients, count);
    kernels::apply_binary(kernels::Binary::kDivide, quotients, scales.data(), quotients, count);
    round_to_precision(quotients, count);
  }

  void quantize_tile(const ScaledRun& run, const void* input, void* output, int64_t count) const {
    Tile tile;
    float* values = tile.data();
    divide(run, input, values, count);
    const bool integers = kQuantizedIntegerTypes.contains(to_);
    if (integers) kernels::apply_unary(kernels::Unary::kRound, values, values, count);
    if (shifts_ && run.shared) {
      kernels::apply_binary(kernels::Binary::kAdd, values, *run.zero_points, values, count);
    } else if (shifts_) {
      kernels::apply_binary(kernels::Binary::kAdd, values, run.zero_points, values, count);
    }
    if (integers) {
      const kernels::Activation limits = saturation(to_);
      std::replace_if(
          values, values + count, [](float x) { return std::isnan(x); }, limits.alpha);
      kernels::activate(limits, values, values, count);
    }
    convert_elements(DType::kFloat32, values, to_, output, count, options_);
  }

  DType precision_;
  ConvertOptions options_;
  bool shifts_;  // Adding a zero would lose the sign of a negative one.
};

constexpr TypeSet kInputTypes = kHalfTypes | DType::kFloat32 | DType::kInt32;

SARD_OPERATORS(
    {.name = "QuantizeLinear",
     .since = 10,
     .signature = "x:T1, y_scale:T2, y_zero_point?:T3 -> y:T3",
     .types = {{{"T1", kInputTypes},
                {"T2", kInputTypes | DType::kFloat8E8M0},
                {"T3", kQuantizedTypes}}},
     .attributes = "axis:int, block_size:int, output_dtype:int, precision:int, saturate:int",
     .traits = kReadsRoundedHalves,
     .create = make<QuantizeLinear>})

}  // namespace sard::ops::quantize_linear_op
