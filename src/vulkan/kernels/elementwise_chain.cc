#include "ops/fused/parameters.h"
#include "vulkan/encoding/expression.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::elementwise_chain_kernel {

using kernels::Binary;
using kernels::Unary;

template <class Kind, size_t kCount>
Function look_up(Kind kind, const std::pair<Kind, uint32_t> (&table)[kCount]) {
  for (const auto& [listed, code] : table) {
    if (listed == kind) return {code};
  }
  throw Unfit{"the GPU lacks one of its functions"};
}

struct Translation {
  Function operator()(const kernels::Activation& activation) const {
    return to_function(activation);
  }
  Function operator()(Binary function) const {
    return look_up(function, {{Binary::kAdd, codes::kAdd},
                              {Binary::kSubtract, codes::kSubtract},
                              {Binary::kMultiply, codes::kMultiply},
                              {Binary::kDivide, codes::kDivide},
                              {Binary::kMinimum, codes::kMinimum},
                              {Binary::kMaximum, codes::kMaximum},
                              {Binary::kLeakyRelu, codes::kRectify}});
  }
  Function operator()(Unary function) const {
    return look_up(function, {{Unary::kAbs, codes::kAbs},
                              {Unary::kNegate, codes::kNegate},
                              {Unary::kSquare, codes::kSquare},
                              {Unary::kCube, codes::kCube},
                              {Unary::kSqrt, codes::kSqrt},
                              {Unary::kReciprocal, codes::kReciprocal},
                              {Unary::kFloor, codes::kFloor},
                              {Unary::kCeil, codes::kCeil},
                              {Unary::kRound, codes::kRound},
                              {Unary::kExp, codes::kExp},
                              {Unary::kLog, codes::kLog},
                              {Unary::kErf, codes::kErf},
                              {Unary::kSin, codes::kSin},
                              {Unary::kCos, codes::kCos},
                              {Unary::kSoftplus, codes::kSoftplus},
                              {Unary::kMish, codes::kMish}});
  }
};

class ElementwiseChain final : public Kernel {
 public:
  explicit ElementwiseChain(const KernelInfo& node) {
    for (const ops::ElementwiseStep& step :
         node.attributes.parameters<std::vector<ops::ElementwiseStep>>())
      steps_.push_back({std::visit(Translation(), step.function), step.left, step.right});
  }

  // An expression numbers its terms as the chain does its operands.
  void encode(Encoder& encoder) const override {
    Expression expression(encoder);
    Expression::Term result = 0;
    for (size_t index = 0; index < encoder.input_count(); ++index) expression.input(index);
    for (const Step& step : steps_) result = expression.apply(step.function, step.left, step.right);
    expression.write(result);
  }

 private:
  struct Step {
    Function function;
    int64_t left;
    int64_t right;
  };

  std::vector<Step> steps_;
};

std::vector<KernelDef> definitions() {
  return {{.name = "ElementwiseChain",
           .domain = kFusedDomain,
           .inputs = kAnyNumber,
           .create = make<ElementwiseChain>}};
}

}  // namespace sard::vulkan::elementwise_chain_kernel
