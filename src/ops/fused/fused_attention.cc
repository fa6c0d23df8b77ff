// The fused operator Attention: MatMul(Softmax(MatMul(Q, K) * scale + mask), V) in three or four
// dimensions, where the inputs are read, and the result is written, through a transposition.
// Where `selection` is false, a score is zeroed before the mask is added. The mask is at least as
// large as the selection along each axis.
//
// Where `tokens` lists some, as LiveTokens does, the results of the others do not matter. With
// `lengths`, K and V are buffers as in buffered_sequence. They may be float16 if no transposition
// parts the elements of a key or a value.
//
// GroupedAttention first repeats each head of K and V `group` times. Where K_shape or V_shape is
// given, that input is then expanded to it.
#include "ops/attention/attention_core.h"
#include "ops/attention/heads.h"
#include "ops/common/matrix_product.h"
#include "ops/fused/parameters.h"
#include "ops/fused/strided_attention.h"
#include "tensor/permuted.h"

namespace sard::ops::fused_attention_op {

using namespace attention_input;

class FusedAttention final : public StridedAttention {
 public:
  explicit FusedAttention(const NodeInfo& node)
      : FusedAttention(node.attributes.parameters<AttentionParameters>()) {}

  explicit FusedAttention(const AttentionParameters& parameters)
      : perms_(parameters.input_perms),
        output_perm_(parameters.output_perm),
        scale_(parameters.scale),
        group_(parameters.group),
        masking_(parameters.zeroes_nan_rows ? kernels::Masking::kAddsAndZeroesNan
                                            : kernels::Masking::kAdds) {}

  void infer(ShapeContext& context) const override {
    const auto input = [&](size_t index) {
      std::optional<Dims> expanded;
      if (index > 0 && context.has_input(shape_input(index)))
        expanded = context.dims(shape_input(index));
      return permuted(
          repeated(index, context.shape(index, output_perm_.rank(), "each input"), expanded),
          perms_[index]);
    };
    Dims scores = matmul_dims(input(0), input(1));
    if (context.has_input(kMask)) {
      Dims mask = context.shape(kMask);
      if (context.has_input(kLengths) && !mask.empty()) mask.back() = 1;
      scores = broadcast(scores, mask);
    }
    if (context.has_input(kLengths))
      unify(context.shape(kLengths, 1, "lengths")[0], scores[0], "the batch sizes");
    context.set_shape(0, permuted(matmul_dims(scores, input(2)), output_perm_));
  }

  void prepare(PrepareContext& context) const override {
    const auto shape_of = [&](size_t index) {
      const bool expands = index > 0 && context.has_input(shape_input(index));
      return permuted(expands ? Shape(to_integers(context.input(shape_input(index))))
                              : context.input(index).shape(),
                      perms_[index]);
    };
    const auto strides_of = [&](size_t index) {
      return to_head_strides(
          permuted(broadcast_strides(context.input(index).shape()), perms_[index]));
    };
    Shape restore = output_perm_;
    for (int axis = 0; axis < restore.rank(); ++axis) restore[output_perm_[axis]] = axis;
    const Shape output = permuted(context.output(0).shape(), restore);
    const int rows = output.rank() - 2;
    State& state = context.state<State>();
    kernels::AttentionShape& shape = state.shape;
    shape = {
        .batches = product(output, 0, rows - 1),
        .heads = output[rows - 1],
        .group = group_,
        .queries = output[rows],
        .keys = shape_of(2)[rows],
        .depth = shape_of(0).back(),
        .value_depth = output.back(),
        .query = strides_of(0),
        .key = strides_of(1),
        .value = strides_of(2),
        .mask = mask_strides(context.optional_input(kMask)),
        .selection = mask_strides(context.optional_input(kSelection)),
        .output = to_head_strides(permuted(contiguous_strides(context.output(0).shape()), restore)),
        .scale = scale_,
        .masking = masking_,
        .has_half_cache = context.input(1).type() == DType::kFloat16};
    std::swap(shape.key.row, shape.key.column);
    state.is_packed = context.has_input(kTokens) && context.input(kTokens).size() > 0;
    state.sequences = context.reserve<kernels::KeySequence>(shape.batches);
    state.scratch = plan_attention(context, shape);
  }

  void run(RunContext& context) const override {
    const State& state = context.state<State>();
    const Tensor* selection = context.optional_input(kSelection);
    attend(state.shape,
           {.query = context.input(0),
            .key = context.input(1),
            .value = context.input(2),
            .output = context.output(0),
            .mask = context.optional_input(kMask),
            .selection = selection != nullptr ? selection->data<uint8_t>() : nullptr,
            .sequences = list_sequences(context)},
           context.scratch(state.scratch), context.threads());
  }

  const kernels::AttentionShape& prepared_shape(const Call& call) const override {
    return static_cast<const State*>(call.state.get())->shape;
  }

  double multiply_adds(const Call& call) const override {
    return prepared_shape(call).multiply_adds();
  }

 private:
  static size_t shape_input(size_t index) { return index == 1 ? kKeyShape : kValueShape; }

  struct State {
    kernels::AttentionShape shape;
    Scratch<float> scratch;
    bool is_packed;
    Scratch<kernels::KeySequence> sequences;
  };

  static const kernels::KeySequence* list_sequences(const RunContext& context) {
    const State& state = context.state<State>();
    const int64_t length = state.shape.queries;
    kernels::KeySequence* sequences = context.scratch(state.sequences);
    if (const Tensor* lengths = context.optional_input(kLengths)) {
      for (int64_t batch = 0; batch < state.shape.batches; ++batch)
        sequences[batch] = buffered_sequence(state.shape, context.optional_input(kMask),
                                             lengths->data<int64_t>()[batch]);
      return sequences;
    }
    if (!state.is_packed) return nullptr;
    std::fill_n(sequences, state.shape.batches, kernels::KeySequence{state.shape.keys, 0, 1});
    for (const int64_t token : context.input(kTokens).elements<int64_t>())
      sequences[token / length].queries = token % length + 1;
    return sequences;
  }

  // The shape that an input stands for, before its transposition.
  Dims repeated(size_t index, Dims shape, const std::optional<Dims>& expanded) const {
    if (index == 0 || group_ == 1) return shape;
    shape[1] = shape[1] * group_;
    if (!expanded) return shape;
    require_broadcastable(shape, *expanded, index == 1 ? "K" : "V");
    for (const Dim dim : *expanded)
      SARD_REQUIRE(!dim.known() || dim.value() >= 0, "shape {} has a negative dimension",
                   *expanded);
    return *expanded;
  }

  std::array<Shape, 3> perms_;
  Shape output_perm_;
  float scale_;
  int64_t group_;
  kernels::Masking masking_;
};

constexpr OperatorDef definition(std::string_view name) {
  return {.name = name,
          .domain = kFusedDomain,
          .signature =
              "Q:float, K:C, V:C, mask?:float, selection?:bool, K_shape?:int64, "
              "V_shape?:int64, tokens?:int64, lengths?:int64 -> Y:float",
          .types = {{{"C", TypeSet(DType::kFloat32) | DType::kFloat16}}},
          .shape_inputs = inputs_at(kKeyShape, kValueShape),
          .create = make<FusedAttention>};
}

SARD_OPERATORS(definition("Attention"), definition("GroupedAttention"))

}  // namespace sard::ops::fused_attention_op
