#include "base/work_meter.h"
#include "kernels/elementwise/activation.h"
#include "registry/operator.h"

namespace sard::ops::causal_conv_with_state_op {

enum Input : uint8_t { kX, kWeights, kBias, kPastState };
enum class Activation : uint8_t { kNone, kSilu, kSwish };

// One channel's history, which is all zeros if null, followed by its new samples.
struct Samples {
  float operator[](int64_t at) const {
    return at >= history ? fresh[at - history] : past != nullptr ? past[at] : 0;
  }

  const float* past;
  int64_t history;
  const float* fresh;
};

class CausalConvWithState final : public Operator {
 public:
  explicit CausalConvWithState(const NodeInfo& node)
      : dilation_(node.attributes.get_int("dilation", 1)),
        activation_(
            node.attributes.get_choice<Activation>("activation", {"none", "silu", "swish"})) {
    SARD_REQUIRE(dilation_ > 0, "dilation must be positive, but is {}", dilation_);
  }

  void infer(ShapeContext& context) const override {
    const Dims x = context.shape(kX, 3, "input");
    const Dims weights = context.shape(kWeights, 3, "weight");
    SARD_REQUIRE(may_be_equal(weights.slice(0, 2), {x[1], 1}) && !weights[2].is(0),
                 "weight must have shape [{}, 1, k] with a positive k", x[1]);
    if (context.has_input(kBias))
      unify(context.shape(kBias, 1, "bias")[0], x[1],
            "the length of bias and the number of channels");
    const Dims state = {x[0], x[1], (weights[2] - 1) * dilation_};
    SARD_REQUIRE(!context.has_input(kPastState) ||
                     may_be_equal(context.shape(kPastState, 3, "past_state"), state),
                 "past_state must have shape {}", state);
    context.set_shape(0, x);
    context.set_shape(1, state);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(kX);
    const int64_t channels = input.dim(1);
    const int64_t length = input.dim(2);
    const int64_t taps = context.input(kWeights).dim(2);
    const int64_t history = context.output(1).dim(2);
    const float* bias = context.has_input(kBias) ? context.input(kBias).data<float>() : nullptr;
    const float* past =
        context.has_input(kPastState) ? context.input(kPastState).data<float>() : nullptr;
    auto* output = context.output(0).data<float>();
    auto* present = context.output(1).data<float>();
    context.threads().for_range(
        input.dim(0) * channels, rows_per_task(length + history), [&](int64_t first, int64_t last) {
          for (int64_t row = first, channel = first % channels; row < last; ++row) {
            const Samples samples = {past != nullptr ? past + row * history : nullptr, history,
                                     input.data<float>() + row * length};
            convolve(samples, context.input(kWeights).data<float>() + channel * taps, taps,
                     bias != nullptr ? bias[channel] : 0, output + row * length, length);
            for (int64_t at = 0; at < history; ++at)
              present[row * history + at] = samples[length + at];
            if (++channel == channels) channel = 0;
          }
          if (activation_ == Activation::kNone) return;
          float* sums = output + first * length;
          kernels::activate({kernels::Activation::Kind::kSwish, 1}, sums, sums,
                            (last - first) * length);
        });
  }

 private:
  void convolve(const Samples& samples, const float* weights, int64_t taps, float bias,
                float* __restrict y, int64_t length) const {
    WorkMeter meter;
    for (int64_t at = 0; at < std::min(length, samples.history); ++at) {
      meter.add(taps);
      float sum = bias;
      for (int64_t tap = 0; tap < taps; ++tap) sum += weights[tap] * samples[at + tap * dilation_];
      y[at] = sum;
    }
    if (length <= samples.history) return;
    // The remaining outputs read new samples only.
    const int64_t count = length - samples.history;
    y += samples.history;
    std::fill_n(y, count, bias);
    for (int64_t tap = 0; tap < taps; ++tap) {
      meter.add(count);
      const float* x = samples.fresh + tap * dilation_;
      for (int64_t at = 0; at < count; ++at) y[at] += weights[tap] * x[at];
    }
  }

  int64_t dilation_;
  Activation activation_;
};

constexpr OperatorDef definition(int since, std::string_view attributes) {
  return {.name = "CausalConvWithState",
          .since = since,
          .signature = "input:T, weight:T, bias?:T, past_state?:T -> output:T, present_state:T",
          .types = {{{"T", kHalfTypes | DType::kFloat32}}},
          .attributes = attributes,
          .traits = kWidensHalves,
          .create = make<CausalConvWithState>};
}

SARD_OPERATORS(definition(27, "activation:string"),
               definition(29, "activation:string, dilation:int"))

}  // namespace sard::ops::causal_conv_with_state_op
