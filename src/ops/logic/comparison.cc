#include "kernels/elementwise/equal_words.h"
#include "ops/common/binary_operator.h"

namespace sard::ops::comparison_op {

struct Equal {
  static constexpr bool kIgnoresSign = true;
  template <class T>
  bool operator()(const T& a, const T& b) const {
    return a == b;
  }
  static kernels::BlockLoop word_loop() { return kernels::equal_words_loop(); }
};

struct Less {
  template <class T>
  bool operator()(T a, T b) const {
    return a < b;
  }
};

struct LessOrEqual {
  template <class T>
  bool operator()(T a, T b) const {
    return a <= b;
  }
};

// Greater is Less with the operands exchanged, which saves compiling its loops.
class Exchanged final : public BinaryOperator {
 public:
  using BinaryOperator::BinaryOperator;

  void prepare(PrepareContext& context) const override {
    context.state<BroadcastPlan>().prepare(
        context.output(0), {{right_shape(context), context.input(1).type()}, context.input(0)});
  }

  void run(RunContext& context) const override {
    context.state<BroadcastPlan>().run(loop(), {context.input(1).bytes(), context.input(0).bytes()},
                                       context.output(0).bytes(), context.threads());
  }
};

constexpr std::string_view kSignature = "A:T, B:T -> C:bool";
constexpr TypeSet kEqualTypes = kNumberTypes | DType::kBool | DType::kString;

template <class Function>
constexpr OperatorDef exchanged(std::string_view name, int since) {
  OperatorDef row = binary_operator<Function, kNumberTypes>(name, since, kSignature);
  row.create = [](const NodeInfo& node) -> std::unique_ptr<Operator> {
    return std::make_unique<Exchanged>(
        node, choose_binary_loop<Function, kNumberTypes>(node.input_type(0)));
  };
  return row;
}

SARD_OPERATORS(binary_operator<Equal, kEqualTypes>("Equal", 1, kSignature),
               binary_operator<Equal, kEqualTypes>("Equal", 7, kSignature),
               binary_operator<Less, kNumberTypes>("Less", 1, kSignature),
               binary_operator<Less, kNumberTypes>("Less", 7, kSignature),
               binary_operator<LessOrEqual, kNumberTypes>("LessOrEqual", 12, kSignature),
               exchanged<Less>("Greater", 1), exchanged<Less>("Greater", 7),
               exchanged<LessOrEqual>("GreaterOrEqual", 12))

}  // namespace sard::ops::comparison_op
