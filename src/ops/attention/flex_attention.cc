#include "ops/attention/attention_core.h"
#include "ops/attention/heads.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::flex_attention_op {

std::optional<size_t> find_subgraph(const NodeInfo& node, std::string_view name) {
  if (std::ranges::count(node.subgraph_names, name) == 0) return std::nullopt;
  return node.subgraph(name);
}

class FlexAttention final : public Operator {
 public:
  explicit FlexAttention(const NodeInfo& node)
      : precision_(read_softmax_precision(node.attributes, node.input_type(0))),
        score_modifier_(find_subgraph(node, "score_mod")),
        probability_modifier_(find_subgraph(node, "prob_mod")),
        scale_(read_scale(node)) {}

  void infer(ShapeContext& context) const override {
    const Dims key = context.shape(1, 4, "K");
    const Dims y = attended_dims(context.shape(0, 4, "Q"), key, context.shape(2, 4, "V"));
    context.set_shape(0, y);
    const ValueInfo scores = {{precision_}, Dims{y[0], y[1], y[2], key[2]}};
    for (const std::optional<size_t> modifier : {score_modifier_, probability_modifier_}) {
      if (!modifier) continue;
      const std::vector<ValueInfo> results = context.infer_subgraph(*modifier, {&scores, 1});
      SARD_REQUIRE(results.size() == 1 && results[0].type == scores.type,
                   "score_mod and prob_mod must each give one {}", scores.type);
    }
  }

  void run(RunContext& context) const override {
    const auto dims = [&](size_t index) {
      SARD_REQUIRE(context.input(index).rank() == 4, "Q, K and V must have rank 4");
      return to_dims(context.input(index).shape());
    };
    const DType type = context.input(0).type();
    Tensor& output =
        context.allocate_output(0, type, to_shape(attended_dims(dims(0), dims(1), dims(2))));
    if (output.size() == 0) return;
    AttentionCall call = {.query = context.input(0),
                          .key = context.input(1),
                          .value = context.input(2),
                          .output = output,
                          .wants_double = precision_ == DType::kFloat64};
    if (score_modifier_ || probability_modifier_) {
      call.modify = [&](ScoreStage stage, const Tensor& scores) {
        const auto modifier =
            stage == ScoreStage::kMasked ? score_modifier_ : probability_modifier_;
        return modifier ? modified(context.subgraph(*modifier), scores) : scores;
      };
    }
    kernels::AttentionShape shape = describe_attention({call.query.shape()}, {call.key.shape()},
                                                       {call.value.shape()}, false, scale_);
    shape.precision = context.precision();
    const Array<float> scratch(flash_attention_scratch_size(shape, context.threads()));
    attend(shape, call, scratch.data(), context.threads());
  }

 private:
  Tensor modified(SubgraphRunner& modifier, const Tensor& scores) const {
    const Value input = converted(scores, precision_);
    Value result;
    modifier.run(std::array{&input}, {&result, 1});
    SARD_REQUIRE(result.tensor().shape() == scores.shape(),
                 "score_mod and prob_mod must keep the shape {}, but one gave {}", scores.shape(),
                 result.tensor().shape());
    return result.tensor();
  }

  DType precision_;  // of what the modifiers see
  std::optional<size_t> score_modifier_;
  std::optional<size_t> probability_modifier_;
  std::optional<float> scale_;
};

SARD_OPERATORS({.name = "FlexAttention",
                .domain = "ai.onnx.preview",
                .signature = "Q:T1, K:T1, V:T1 -> Y:T1",
                .types = {{{"T1", kFloatTypes}}},
                .attributes = "prob_mod:graph, scale:float, score_mod:graph, softmax_precision:int",
                .traits = kWidensHalves | kDynamicOutputs,
                .create = make<FlexAttention>})

}  // namespace sard::ops::flex_attention_op
