#include <algorithm>
#include <array>

#include "kernels/elementwise.h"
#include "kernels/quantize.h"
#include "ops/quantization/scale_layout.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::dequantize_linear_op {

class DequantizeLinear final : public Operator {
 public:
  explicit DequantizeLinear(const NodeInfo& node)
      : granularity_(node),
        from_(node.input_type(0)),
        to_(node.attributes.get_int("output_dtype", 0) == 0
                ? node.input_type(1)
                : node.attributes.get_dtype("output_dtype")) {}

  void infer(ShapeContext& context) const override {
    context.set_type(0, {to_});
    granularity_.infer(context);
  }

  void prepare(PrepareContext& context) const override {
    context.state<ScaleLayout>().prepare(context, granularity_);
  }

  void run(RunContext& context) const override {
    const Tensor& x = context.input(0);
    Tensor& y = context.output(0);
    context.state<ScaleLayout>().for_each_run(context, [&](const ScaledRun& run) {
      std::array<float, ScaledRun::kMostVarying> tile;
      const bool direct = to_ == DType::kFloat32;
      const int64_t most = direct && kByteTypes.contains(from_) ? run.count : std::ssize(tile);
      for (int64_t first = run.first; first < run.first + run.count; first += most) {
        const int64_t count = std::min(most, run.first + run.count - first);
        float* values = direct ? y.data<float>() + first : tile.data();
        dequantize(run, x.bytes() + first * element_size(from_), values, count);
        if (direct) continue;
        convert_elements(DType::kFloat32, values, to_, y.bytes() + first * element_size(to_),
                         count);
      }
    });
  }

 private:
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

  Granularity granularity_;
  DType from_;
  DType to_;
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
