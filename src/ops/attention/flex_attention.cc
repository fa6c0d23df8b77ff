#include <cmath>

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
        probability_modifier_(find_subgraph(node, "prob_mod")) {
    if (node.attributes.has("scale")) scale_ = node.attributes.get_float("scale");
  }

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
    kernels::AttentionShape shape = describe_attention(
        context.input(0).shape(), context.input(1).shape(), context.input(2).shape());
    if (type == DType::kFloat64 || precision_ == DType::kFloat64)
      return attend<double>(context, shape);
    if (score_modifier_ || probability_modifier_) return attend<float>(context, shape);
    shape.scale = scale_.value_or(shape.scale);
    const Array<float> scratch(kernels::attention_scratch_size(shape, context.threads()));
    kernels::attention(shape,
                       {context.input(0).data<float>(), context.input(1).data<float>(),
                        context.input(2).data<float>(), nullptr, output.data<float>()},
                       scratch.data(), context.threads());
  }

 private:
  template <class T>
  void attend(RunContext& context, const kernels::AttentionShape& shape) const {
    const Tensor query = converted(context.input(0), kDTypeOf<T>);
    const Tensor key = converted(context.input(1), kDTypeOf<T>);
    const Tensor value = converted(context.input(2), kDTypeOf<T>);
    Tensor scores(kDTypeOf<T>, {shape.batches, shape.heads, shape.queries, shape.keys});
    const auto for_each_head = [&](const auto& visit) {
      context.threads().for_each(shape.batches * shape.heads, [&](int64_t head, int) {
        visit(head, scores.data<T>() + head * shape.queries * shape.keys);
      });
    };
    const T scale =
        scale_ ? *scale_ : 1 / std::sqrt(static_cast<T>(std::max<int64_t>(shape.depth, 1)));
    for_each_head([&](int64_t head, T* matrix) {
      score_head(shape, head, query.data<T>(), key.data<T>(), scale, matrix);
    });
    modify(context, score_modifier_, scores);
    // The modifier may have handed back a constant or an outer value.
    if (!scores.is_sole_owner()) scores = scores.clone();
    for_each_head([&](int64_t, T* matrix) { softmax_in_place(matrix, shape.queries, shape.keys); });
    modify(context, probability_modifier_, scores);
    Tensor& output = context.output(0);
    Tensor result = output.type() == kDTypeOf<T> ? output : Tensor(kDTypeOf<T>, output.shape());
    for_each_head([&](int64_t head, T* matrix) {
      weigh_values(shape, head, matrix, value.data<T>(), result.data<T>());
    });
    output = converted(result, output.type());
  }

  void modify(RunContext& context, std::optional<size_t> modifier, Tensor& scores) const {
    if (!modifier) return;
    const Value input = converted(scores, precision_);
    Value result;
    context.subgraph(*modifier).run(std::array{&input}, {&result, 1});
    SARD_REQUIRE(result.tensor().shape() == scores.shape(),
                 "score_mod and prob_mod must keep the shape {}, but one gave {}", scores.shape(),
                 result.tensor().shape());
    scores = converted(result.tensor(), scores.type());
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
