#include <cstring>

#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::eye_like_op {

class EyeLike final : public Operator {
 public:
  explicit EyeLike(const NodeInfo& node)
      : diagonal_(node.attributes.get_int("k", 0)),
        one_(converted(Tensor::scalar(true),
                       node.attributes.get_dtype("dtype", node.input_type(0)))) {}

  void infer(ShapeContext& context) const override {
    context.set_type(0, {one_.type()});
    context.set_shape(0, context.shape(0, 2, "input"));
  }

  void run(RunContext& context) const override {
    Tensor& output = context.output(0);
    std::memset(output.bytes(), 0, output.byte_size());
    const int64_t rows = output.dim(0);
    const int64_t columns = output.dim(1);
    if (diagonal_ <= -rows || diagonal_ >= columns) return;
    const int64_t width = one_.byte_size();
    for (int64_t row = std::max<int64_t>(0, -diagonal_); row < rows && row + diagonal_ < columns;
         ++row) {
      std::memcpy(output.bytes() + (row * columns + row + diagonal_) * width, one_.bytes(), width);
    }
  }

 private:
  int64_t diagonal_;
  Tensor one_;
};

SARD_OPERATORS({.name = "EyeLike",
                .since = 9,
                .signature = "input:T1 -> output:T2",
                .types = {{{"T1", kNumberTypes | DType::kBool},
                           {"T2", kNumberTypes | DType::kBool}}},
                .attributes = "dtype:int, k:int",
                .traits = kReadsShapesOnly,
                .create = make<EyeLike>})

}  // namespace sard::ops::eye_like_op
