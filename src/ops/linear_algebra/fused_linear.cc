// The fused operator Linear: activation(X * W + bias + addend), for a constant matrix W.
#include "ops/common/fused_epilogue.h"
#include "ops/common/matrix_product.h"
#include "ops/linear_algebra/linear_weights.h"

namespace sard::ops::fused_linear_op {

class Linear final : public Operator {
 public:
  explicit Linear(const NodeInfo& node)
      : epilogue_(node.attributes),
        transposed_(node.attributes.get_flag("transposed")),
        recoding_(read_recoding(node.attributes)) {}

  void infer(ShapeContext& context) const override {
    Dims weights = context.shape(1, 2, "W");
    if (transposed_) std::swap(weights[0], weights[1]);
    FusedEpilogue::infer(context, matmul_dims(context.shape(0), weights));
  }

  void pack(PackContext& context) override {
    const Tensor* weights = context.constant(1);
    if (weights == nullptr || weights->size() == 0) return;
    packed_ = pack_weights(*weights, recoding_);
    context.release(1);
  }

  void prepare(PrepareContext& context) const override {
    Shape product = context.input(0).shape();
    product.back() = context.input(1).dim(transposed_ ? 0 : 1);
    State& state = context.state<State>();
    FusedEpilogue::prepare(context, product, state.plan);
    state.rows = sard::product(product, 0, product.rank() - 1);
    state.scratch = context.reserve<float>(packed_.scratch_size(state.rows, context.threads()));
  }

  void run(RunContext& context) const override {
    const State& state = context.state<State>();
    LinearWeights fresh;
    if (!packed_) fresh = pack_weights(context.input(1), Recoding::kNone);
    epilogue_.run(context, state.plan, [&](float* product, const kernels::Epilogue& epilogue) {
      const kernels::ProductOutput output = {product, state.plan.columns, epilogue};
      (packed_ ? packed_ : fresh)
          .multiply(context.input(0).data<float>(), state.rows, {&output, 1},
                    context.scratch(state.scratch), context.threads());
    });
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<double>(call.output(0).size()) *
           static_cast<double>(call.input(0).shape().back());
  }

 private:
  struct State {
    FusedEpilogue::Plan plan;
    int64_t rows = 0;
    Scratch<float> scratch;
  };

  LinearWeights pack_weights(const Tensor& weights, Recoding recoding) const {
    const kernels::MatrixView view = view_of_weights(weights, transposed_);
    return LinearWeights({&view, 1}, recoding);
  }

  FusedEpilogue epilogue_;
  bool transposed_;
  Recoding recoding_;
  LinearWeights packed_;
};

SARD_OPERATORS(
    {.name = "Linear",
     .domain = "sard",
     .signature = "X:float, W:float, bias?:float, addend?:float -> Y:float",
     .attributes = "transposed:int, activation:int, activation_alpha:float, activation_beta:float, "
                   "recoding:int",
     .create = make<Linear>})

}  // namespace sard::ops::fused_linear_op
