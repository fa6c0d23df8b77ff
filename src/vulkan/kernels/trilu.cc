#include <numeric>

#include "ops/movement/movement_attributes.h"
#include "vulkan/encoding/expression.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::trilu_kernel {

// Compares the number of each element's column with that of its row, shifted by the diagonal.
class Trilu final : public Kernel {
 public:
  explicit Trilu(const KernelInfo& node) : upper_(ops::keeps_upper_triangle(node)) {}

  void encode(Encoder& encoder) const override {
    const Tensor& input = encoder.input(0);
    const int64_t rows = input.dim(input.rank() - 2);
    const int64_t columns = input.shape().back();
    const int64_t diagonal =
        std::clamp(encoder.has_input(1) ? to_integer(encoder.input(1), "k") : 0, -rows, columns);
    Expression expression(encoder);
    const auto counting = [&](const Shape& shape, int64_t first) {
      Tensor numbers(DType::kInt64, shape);
      std::iota(numbers.data<int64_t>(), numbers.data<int64_t>() + numbers.size(), first);
      return expression.operand(encoder.table(numbers), shape, DType::kInt64);
    };
    Expression::Term low = counting({rows, 1}, diagonal);
    Expression::Term high = counting({columns}, 0);
    if (!upper_) std::swap(low, high);
    const Expression::Term kept = expression.apply({codes::kIntegerLessOrEqual}, low, high);
    const Expression::Term zero =
        expression.operand(encoder.table(Tensor::zeros(input.type(), {})), {}, input.type());
    expression.write(expression.apply({codes::kSelect}, kept, expression.input(0), zero));
  }

 private:
  bool upper_;
};

std::vector<KernelDef> definitions() {
  return {{.name = "Trilu",
           .attributes = "upper",
           .inputs = 2,
           .types = kDeviceTypes,
           .host_inputs = inputs_at(1),
           .create = make<Trilu>}};
}

}  // namespace sard::vulkan::trilu_kernel
