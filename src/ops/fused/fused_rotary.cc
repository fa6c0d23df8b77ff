// The fused operator Rotary: x * cos + Concat(-x[half:], x[:half]) * sin along the last of four
// axes, where x is read through a transposition. The other axes broadcast.
#include "kernels/attention/rotary.h"
#include "ops/attention/heads.h"
#include "registry/operator.h"
#include "tensor/permuted.h"

namespace sard::ops::fused_rotary_op {

class Rotary final : public Operator {
 public:
  explicit Rotary(const NodeInfo& node) : perm_(node.attributes.parameters<Shape>()) {}

  void infer(ShapeContext& context) const override {
    const Dims x = permuted(context.shape(0, 4, "X"), perm_);
    context.set_shape(0, broadcast(broadcast(x, context.shape(1)), context.shape(2)));
  }

  void prepare(PrepareContext& context) const override {
    auto& strides = context.state<Strides>();
    for (size_t index = 0; index < strides.size(); ++index) {
      const Shape own = broadcast_strides(context.input(index).shape());
      strides[index] = to_head_strides(index == 0 ? permuted(own, perm_) : own);
    }
  }

  void run(RunContext& context) const override {
    const auto& strides = context.state<Strides>();
    Tensor& output = context.output(0);
    const int64_t heads = output.dim(1);
    const int64_t rows = output.dim(2);
    const int64_t depth = output.dim(3);
    context.threads().for_range(
        output.dim(0) * heads, rows_per_task(rows * depth), [&](int64_t first, int64_t last) {
          for (int64_t head = first; head < last; ++head) {
            const auto input = [&](size_t index) {
              const kernels::HeadStrides& steps = strides[index];
              return kernels::StridedRows<const float>{context.input(index).data<float>() +
                                                           head / heads * steps.batch +
                                                           head % heads * steps.head,
                                                       steps.row};
            };
            kernels::rotate_halves({input(0),
                                    input(1),
                                    input(2),
                                    {output.data<float>() + head * rows * depth, depth},
                                    depth / 2,
                                    depth / 2},
                                   rows);
          }
        });
  }

 private:
  using Strides = std::array<kernels::HeadStrides, 3>;

  Shape perm_;
};

SARD_OPERATORS({.name = "Rotary",
                .domain = kFusedDomain,
                .signature = "X:float, cos:float, sin:float -> Y:float",
                .create = make<Rotary>})

}  // namespace sard::ops::fused_rotary_op
