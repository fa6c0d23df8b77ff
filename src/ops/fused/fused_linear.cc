// The fused operator Linear: activation(X * W + bias + addend), for a constant matrix W.
#include "ops/common/matrix_product.h"
#include "ops/fused/fused_epilogue.h"

namespace sard::ops::fused_linear_op {

class Linear final : public Operator {
 public:
  explicit Linear(const NodeInfo& node)
      : epilogue_(node.attributes), transposed_(product_parameters(node.attributes).transposed) {}

  void infer(ShapeContext& context) const override {
    Dims weights = context.shape(1, 2, "W");
    if (transposed_) std::swap(weights[0], weights[1]);
    FusedEpilogue::infer(context, matmul_dims(context.shape(0), weights));
  }

  void pack(PackContext& context) override { packed_ = prepack_weights(context, 1, transposed_); }

  void prepare(PrepareContext& context) const override {
    Shape product = context.input(0).shape();
    product.back() = context.input(1).dim(transposed_ ? 0 : 1);
    State& state = context.state<State>();
    FusedEpilogue::prepare(context, product, state.plan);
    state.rows = sard::product(product, 0, product.rank() - 1);
    state.scratch =
        context.reserve<std::byte>(gemm_scratch_size(state.rows, packed_, context.threads()));
  }

  void run(RunContext& context) const override {
    const State& state = context.state<State>();
    kernels::PackedMatrix fresh;
    if (!packed_) fresh = pack_float_panels(view_of_weights(context.input(1), transposed_));
    const kernels::PackedMatrix& weights = packed_ ? packed_ : fresh;
    epilogue_.run(context, state.plan, [&](float* product, const kernels::Epilogue& epilogue) {
      gemm(context.input(0).data<float>(), weights.depth, state.rows, weights, product,
           state.plan.columns, epilogue, context.threads(), context.scratch(state.scratch));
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
    Scratch<std::byte> scratch;
  };

  FusedEpilogue epilogue_;
  bool transposed_;
  kernels::PackedMatrix packed_;
};

SARD_OPERATORS({.name = "Linear",
                .domain = kFusedDomain,
                .signature = "X:float, W:T, bias?:float, addend?:float -> Y:float",
                .types = {{{"T", kHalfTypes | DType::kFloat32}}},
                .traits = kHasEpilogue,
                .create = make<Linear>})

}  // namespace sard::ops::fused_linear_op
