// The fused operator Linear: activation(X * W + bias + addend), for a constant matrix W.
#include "ops/common/fused_epilogue.h"
#include "ops/common/matrix_product.h"

namespace sard::ops::fused_linear_op {

class Linear final : public Operator {
 public:
  explicit Linear(const NodeInfo& node)
      : epilogue_(node.attributes), transposed_(node.attributes.get_flag("transposed")) {}

  void infer(ShapeContext& context) const override {
    Dims weights = context.shape(1, 2, "W");
    if (transposed_) std::swap(weights[0], weights[1]);
    FusedEpilogue::infer(context, matmul_dims(context.shape(0), weights));
  }

  void pack(PackContext& context) override {
    const Tensor* weights = context.constant(1);
    if (weights == nullptr || weights->size() == 0) return;
    packed_ = kernels::PackedMatrix(view_of(*weights));
    context.release(1);
  }

  void prepare(PrepareContext& context) const override {
    Shape product = context.input(0).shape();
    product.back() = view_of(context.input(1)).columns;
    FusedEpilogue::prepare(context, product, context.state<FusedEpilogue::Plan>());
  }

  void run(RunContext& context) const override {
    const auto& plan = context.state<FusedEpilogue::Plan>();
    kernels::PackedMatrix fresh;
    if (!packed_) fresh = kernels::PackedMatrix(view_of(context.input(1)));
    const kernels::Panels& panels = (packed_ ? packed_ : fresh).panels();
    epilogue_.run(context, plan, [&](float* product, const kernels::Epilogue& epilogue) {
      kernels::gemm(context.input(0).data<float>(), panels.depth, plan.product_size / plan.columns,
                    panels, product, plan.columns, epilogue, context.threads());
    });
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<double>(call.output(0).size()) *
           static_cast<double>(call.input(0).shape().back());
  }

 private:
  kernels::MatrixView view_of(const Tensor& weights) const {
    const auto view =
        kernels::MatrixView::dense(weights.data<float>(), weights.dim(0), weights.dim(1));
    return transposed_ ? view.transposed() : view;
  }

  FusedEpilogue epilogue_;
  bool transposed_;
  kernels::PackedMatrix packed_;
};

SARD_OPERATORS(
    {.name = "Linear",
     .domain = "sard",
     .signature = "X:float, W:float, bias?:float, addend?:float -> Y:float",
     .attributes = "transposed:int, activation:int, activation_alpha:float, activation_beta:float",
     .create = make<Linear>})

}  // namespace sard::ops::fused_linear_op
