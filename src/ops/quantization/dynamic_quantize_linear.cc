#include "kernels/elementwise/quantize.h"
#include "registry/operator.h"

namespace sard::ops::dynamic_quantize_linear_op {

class DynamicQuantizeLinear final : public Operator {
 public:
  void infer(ShapeContext& context) const override {
    context.set_shape(1, {});
    context.set_shape(2, {});
    context.set_shape(0, context.shape(0));
  }

  void prepare(PrepareContext& context) const override {
    context.state<Ranges>() =
        context.reserve<kernels::Range>(ceil_div(context.input(0).size(), kStreamingGrain));
  }

  void run(RunContext& context) const override {
    const kernels::ByteCoding coding = kernels::coding_for(range_of_input(context));
    const auto zero_point = static_cast<float>(coding.zero_point);
    *context.output(1).data<float>() = coding.scale;
    *context.output(2).data<uint8_t>() = static_cast<uint8_t>(coding.zero_point);
    const Tensor& x = context.input(0);
    context.threads().for_range(x.size(), kStreamingGrain, [&](int64_t first, int64_t last) {
      kernels::quantize({&coding.scale, &zero_point}, x.data<float>() + first,
                        context.output(0).data<uint8_t>() + first, last - first);
    });
  }

 private:
  using Ranges = Scratch<kernels::Range>;

  static kernels::Range range_of_input(RunContext& context) {
    const Tensor& x = context.input(0);
    kernels::Range* ranges = context.scratch(context.state<Ranges>());
    context.threads().for_range(x.size(), kStreamingGrain, [&](int64_t first, int64_t last) {
      ranges[first / kStreamingGrain] =
          kernels::range_with_zero(x.data<float>() + first, last - first);
    });
    kernels::Range whole;
    for (const kernels::Range part : std::span(ranges, ceil_div(x.size(), kStreamingGrain)))
      whole = joined(whole, part);
    return whole;
  }
};

SARD_OPERATORS({.name = "DynamicQuantizeLinear",
                .since = 11,
                .signature = "x:float -> y:uint8, y_scale:float, y_zero_point:uint8",
                .create = make<DynamicQuantizeLinear>})

}  // namespace sard::ops::dynamic_quantize_linear_op
