#include <complex>

#include "base/charges.h"
#include "ops/common/broadcast_plan.h"
#include "registry/operator.h"

namespace sard::ops::where_op {

// Each step is 0 or 1.
template <class T, int kXStep, int kYStep>
void select_row(const uint8_t* condition, const T* x, const T* y, T* output, int64_t columns) {
  if constexpr (std::is_integral_v<T>) {
    // With both sides loaded first, there is no branch to mispredict, and the loop vectorizes.
    const T first_x = *x;
    const T first_y = *y;
    for (int64_t column = 0; column < columns; ++column) {
      const T if_true = kXStep == 0 ? first_x : x[column];
      const T if_false = kYStep == 0 ? first_y : y[column];
      const auto mask = static_cast<T>(T{0} - (condition[column] != 0 ? T{1} : T{0}));
      output[column] = static_cast<T>(if_false ^ ((if_true ^ if_false) & mask));
    }
  } else {
    for (int64_t column = 0; column < columns; ++column) {
      output[column] = condition[column] != 0 ? x[column * kXStep] : y[column * kYStep];
    }
  }
}

template <class T>
void select_block(const kernels::BlockOperand* operands, void* output, int64_t rows,
                  int64_t columns) {
  const kernels::BlockOperand conditions = operands[0];
  const kernels::BlockOperand xs = operands[1];
  const kernels::BlockOperand ys = operands[2];
  const auto select = xs.repeats ? (ys.repeats ? select_row<T, 0, 0> : select_row<T, 0, 1>)
                                 : (ys.repeats ? select_row<T, 1, 0> : select_row<T, 1, 1>);
  for (int64_t row = 0; row < rows; ++row) {
    const auto* condition =
        static_cast<const uint8_t*>(conditions.data) + row * conditions.row_stride;
    const T* x = static_cast<const T*>(xs.data) + row * xs.row_stride;
    const T* y = static_cast<const T*>(ys.data) + row * ys.row_stride;
    T* result = static_cast<T*>(output) + row * columns;
    const T* chosen = *condition != 0 ? x : y;
    if (!conditions.repeats) {
      select(condition, x, y, result, columns);
    } else if (*condition != 0 ? xs.repeats : ys.repeats) {
      std::fill_n(result, columns, *chosen);
    } else if (chosen != result) {
      std::copy_n(chosen, columns, result);
    }
  }
}

kernels::BlockLoop choose_loop(DType type) {
  if (type == DType::kString) return select_block<ChargedText>;
  if (type == DType::kComplex64) return select_block<std::complex<float>>;
  switch (element_size(type)) {
    case 1: return select_block<uint8_t>;
    case 2: return select_block<uint16_t>;
    case 4: return select_block<uint32_t>;
    case 8: return select_block<uint64_t>;
    default: return select_block<std::complex<double>>;
  }
}

class Where final : public Operator {
 public:
  explicit Where(const NodeInfo& node) : loop_(choose_loop(node.input_type(1))) {}

  void infer(ShapeContext& context) const override {
    context.set_shape(0,
                      broadcast(context.shape(0), broadcast(context.shape(1), context.shape(2))));
  }

  void prepare(PrepareContext& context) const override {
    context.state<BroadcastPlan>().prepare(context.output(0),
                                           {context.input(0), context.input(1), context.input(2)});
  }

  void run(RunContext& context) const override {
    context.state<BroadcastPlan>().run(
        loop_, {context.input(0).bytes(), context.input(1).bytes(), context.input(2).bytes()},
        context.output(0).bytes(), context.threads());
  }

 private:
  kernels::BlockLoop loop_;
};

SARD_OPERATORS({.name = "Where",
                .since = 9,
                .signature = "condition:bool, X:T, Y:T -> output:T",
                .types = {{{"T", kNumberTypes | kComplexTypes | DType::kBool | DType::kString}}},
                .traits = kInPlace,
                .create = make<Where>})

}  // namespace sard::ops::where_op
