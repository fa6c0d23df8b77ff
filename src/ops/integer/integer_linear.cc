// The fused operator IntegerLinear: bytes times a constant matrix of bytes, with an epilogue.
#include "ops/common/matrix_product.h"
#include "ops/integer/integer_epilogue.h"

namespace sard::ops::integer_linear_op {

class IntegerLinear final : public Operator {
 public:
  explicit IntegerLinear(const NodeInfo& node)
      : epilogue_(node.attributes), transposed_(node.attributes.get_flag("transposed")) {}

  void infer(ShapeContext& context) const override {
    context.set_type(0, {epilogue_.output_type()});
    const Dims w = context.shape(1, 2, "W");
    FusedEpilogue::infer(context,
                         matmul_dims(context.shape(0), transposed_ ? Dims{w[1], w[0]} : w));
  }

  void pack(PackContext& context) override {
    const Tensor* weights = context.constant(1);
    if (weights == nullptr) return;
    packed_ = rearrange(*weights);
    kernels::tame_weights(*packed_);
    context.release(1);
  }

  void prepare(PrepareContext& context) const override {
    Shape product = context.input(0).shape();
    product.back() = context.input(kWScalesInput).size();
    epilogue_.prepare(context, product, context.state<IntegerEpilogue::Plan>());
  }

  void run(RunContext& context) const override {
    const auto& plan = context.state<IntegerEpilogue::Plan>();
    const Tensor& x = context.input(0);
    const int64_t depth = x.shape().back();
    const int32_t zero = zero_point_at(context, kXZeroPointInput);
    std::optional<kernels::PackedBytes> fresh;
    const kernels::PackedBytes& weights =
        packed_ ? *packed_ : fresh.emplace(rearrange(context.input(1)));
    epilogue_.run(context, plan, [&](const kernels::IntegerOutput& output) {
      kernels::integer_gemm({x.data<uint8_t>(), x.type() == DType::kInt8,
                             plan.shared.product_size / plan.shared.columns, depth, depth},
                            weights, {&zero, 0, context.input(kWZeroPointsInput).data<int32_t>()},
                            output, context.threads());
    });
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<double>(call.input(0).size()) *
           static_cast<double>(call.input(kWScalesInput).size());
  }

 private:
  kernels::PackedBytes rearrange(const Tensor& w) const {
    const bool is_signed = w.type() == DType::kInt8;
    if (transposed_)
      return kernels::pack_transposed_bytes(w.data<uint8_t>(), is_signed, w.dim(1), w.dim(0));
    return kernels::pack_bytes({w.data<uint8_t>(), is_signed, w.dim(0), w.dim(1), w.dim(1)});
  }

  IntegerEpilogue epilogue_;
  bool transposed_;
  std::optional<kernels::PackedBytes> packed_;
};

SARD_OPERATORS(integer_product_row("IntegerLinear",
                                   "transposed:int, " SARD_INTEGER_EPILOGUE_ATTRIBUTES,
                                   make<IntegerLinear>))

}  // namespace sard::ops::integer_linear_op
