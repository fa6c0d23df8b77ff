// Operators that combine two tensors element by element, with broadcasting.
#pragma once

#include <optional>
#include <type_traits>

#include "ops/common/arithmetic.h"
#include "ops/common/broadcast_plan.h"
#include "registry/operator.h"

namespace sard::ops {

// A BlockLoop that calls `Function` on each pair.
template <class Function, class Left, class Right = Left>
void binary_loop(const kernels::BlockOperand* operands, void* output, int64_t rows,
                 int64_t columns) {
  using Result = std::invoke_result_t<Function, const Left&, const Right&>;
  const auto apply = [](const Stored<Left>& a, const Stored<Right>& b) {
    return Function()(element_value<Left>(a), element_value<Right>(b));
  };
  const kernels::BlockOperand left = operands[0];
  const kernels::BlockOperand right = operands[1];
  for (int64_t row = 0; row < rows; ++row) {
    const auto* a = static_cast<const Stored<Left>*>(left.data) + row * left.row_stride;
    const auto* b = static_cast<const Stored<Right>*>(right.data) + row * right.row_stride;
    auto* y = static_cast<Result*>(output) + row * columns;
    if (left.repeats) {
      const Stored<Left> repeated = *a;
      for (int64_t column = 0; column < columns; ++column) y[column] = apply(repeated, b[column]);
    } else if (right.repeats) {
      const Stored<Right> repeated = *b;
      for (int64_t column = 0; column < columns; ++column) y[column] = apply(a[column], repeated);
    } else {
      for (int64_t column = 0; column < columns; ++column) y[column] = apply(a[column], b[column]);
    }
  }
}

// The loop for two operands of type T. `Function` has a call operator for them, and may have:
//   static constexpr kernels::Binary kKernel;  // does the same for floats
//   static constexpr bool kIgnoresSign;        // unsigned integers can stand in for signed ones
//   static kernels::BlockLoop word_loop();     // does the same for 64-bit integers
template <class Function, class T>
kernels::BlockLoop loop_for_type() {
  constexpr bool kHasKernel = requires { Function::kKernel; };
  constexpr bool kIgnoresSign = requires { Function::kIgnoresSign; };
  if constexpr (std::is_same_v<T, float> && kHasKernel) {
    return kernels::binary_loop(Function::kKernel);
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 8 &&
                       requires { Function::word_loop(); }) {
    return Function::word_loop();
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T> && kIgnoresSign) {
    return binary_loop<Function, std::make_unsigned_t<T>>;
  } else {
    return binary_loop<Function, T>;
  }
}

template <class Function, const TypeSet& kTypes>
kernels::BlockLoop choose_binary_loop(DType type) {
  return select_for_type<kTypes, kernels::BlockLoop>(
      type, []<class T>() { return loop_for_type<Function, T>(); });
}

class BinaryOperator : public Operator {
 public:
  BinaryOperator(const NodeInfo& node, kernels::BlockLoop loop);

  void infer(ShapeContext& context) const override;
  void prepare(PrepareContext& context) const override;
  void run(RunContext& context) const override;

 protected:
  kernels::BlockLoop loop() const { return loop_; }
  // The right operand's shape, lined up with the last axis of the left one.
  Shape right_shape(const PrepareContext& context) const;

 private:
  int trailing_axes(int left_rank, int right_rank) const;

  kernels::BlockLoop loop_;
  std::optional<int64_t> axis_;  // before opset 7: the left operand's axis where the right starts
};

template <class Function, const TypeSet& kTypes>
std::unique_ptr<Operator> make_binary(const NodeInfo& node) {
  return std::make_unique<BinaryOperator>(node,
                                          choose_binary_loop<Function, kTypes>(node.input_type(0)));
}

// The row of an operator on two tensors of type T. Before opset 7, attributes ask for broadcasting.
template <class Function, const TypeSet& kTypes>
constexpr OperatorDef binary_operator(std::string_view name, int since,
                                      std::string_view signature = "A:T, B:T -> C:T") {
  return {.name = name,
          .since = since,
          .signature = signature,
          .types = {{{"T", kTypes}}},
          .attributes = since < 7 ? "axis:int, broadcast:int" : "",
          .traits = kInPlace | kBroadcasts | kWidensHalves,
          .create = make_binary<Function, kTypes>};
}

}  // namespace sard::ops
