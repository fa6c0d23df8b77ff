// The fused operator IntegerLinear: bytes times a constant matrix of bytes, with an epilogue.
#include "ops/common/matrix_product.h"
#include "ops/fused/integer_epilogue.h"

namespace sard::ops::integer_linear_op {

class IntegerLinear final : public Operator {
 public:
  explicit IntegerLinear(const NodeInfo& node)
      : epilogue_(node.attributes), transposed_(product_parameters(node.attributes).transposed) {}

  void infer(ShapeContext& context) const override {
    context.set_type(0, {epilogue_.output_type()});
    const Dims w = context.shape(1, 2, "W");
    FusedEpilogue::infer(context,
                         matmul_dims(context.shape(0), transposed_ ? Dims{w[1], w[0]} : w));
  }

  void pack(PackContext& context) override {
    const Tensor* weights = context.constant(1);
    if (weights == nullptr) return;
    packed_ = context.prepack({1}, transposed_ ? "transposed GEMM" : "GEMM",
                              [&] { return prepack(view_of(*weights), true); });
  }

  void prepare(PrepareContext& context) const override {
    Shape product = context.input(0).shape();
    product.back() = context.input(kWScalesInput).size();
    State& state = context.state<State>();
    epilogue_.prepare(context, product, state.plan);
    state.rows = sard::product(product, 0, product.rank() - 1);
    state.work =
        context.reserve<std::byte>(gemm_scratch_size(state.rows, packed_, context.threads()));
  }

  void run(RunContext& context) const override {
    const State& state = context.state<State>();
    const Tensor& x = context.input(0);
    const int64_t depth = x.shape().back();
    const int32_t zero = zero_point_at(context, kXZeroPointInput);
    kernels::PackedMatrix fresh;
    if (!packed_) fresh = prepack(view_of(context.input(1)), false);
    epilogue_.run(context, state.plan, [&](const kernels::IntegerOutput& output) {
      kernels::integer_gemm({x.data<uint8_t>(), x.type() == DType::kInt8, state.rows, depth, depth},
                            packed_ ? packed_ : fresh,
                            {&zero, 0, context.input(kWZeroPointsInput).data<int32_t>()}, output,
                            context.threads(), packed_ ? context.scratch(state.work) : nullptr);
    });
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<double>(call.input(0).size()) *
           static_cast<double>(call.input(kWScalesInput).size());
  }

 private:
  struct State {
    IntegerEpilogue::Plan plan;
    int64_t rows = 0;
    Scratch<std::byte> work;
  };

  kernels::ByteMatrix view_of(const Tensor& w) const {
    const bool is_signed = w.type() == DType::kInt8;
    if (transposed_) return {w.data<uint8_t>(), is_signed, w.dim(1), w.dim(0), 1, w.dim(1)};
    return {w.data<uint8_t>(), is_signed, w.dim(0), w.dim(1), w.dim(1)};
  }

  IntegerEpilogue epilogue_;
  bool transposed_;
  kernels::PackedMatrix packed_;
};

SARD_OPERATORS(integer_product("IntegerLinear", 0, make<IntegerLinear>))

}  // namespace sard::ops::integer_linear_op
