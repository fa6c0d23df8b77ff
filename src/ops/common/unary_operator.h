// Operators that map each element by itself.
#pragma once

#include <type_traits>

#include "kernels/elementwise/elementwise.h"
#include "ops/common/arithmetic.h"
#include "registry/operator.h"

namespace sard::ops {

class UnaryOperatorBase : public Operator {
 public:
  void infer(ShapeContext& context) const override;
  void run(RunContext& context) const override;
  std::optional<kernels::Activation> as_activation() const override { return activation_; }

 protected:
  // Maps elements [first, last).
  using Loop = void (*)(const UnaryOperatorBase& self, const void* input, void* output,
                        int64_t first, int64_t last);

  void use_loop(Loop loop) { loop_ = loop; }
  void use_activation(const kernels::Activation& activation);

 private:
  Loop loop_ = nullptr;
  std::optional<kernels::Activation> activation_;
};

// `Function` has a call operator that takes each of `kTypes`, and may have a constructor that takes
// the NodeInfo. Floats go through the first of these members that it has:
//   kernels::Activation activation() const;
//   static constexpr kernels::Unary kKernel;
//   void map_floats(const float* input, float* output, int64_t count) const;
template <class Function, const TypeSet& kTypes>
class UnaryOperator final : public UnaryOperatorBase {
 public:
  explicit UnaryOperator(const NodeInfo& node) : function_(make_function(node)) {
    if constexpr (kIsActivation) {
      if (node.input_type(0) == DType::kFloat32) {
        use_activation(function_.activation());
        return;
      }
    }
    use_loop(select_for_type<kLoopTypes, Loop>(node.input_type(0),
                                               []<class T>() -> Loop { return map<T>; }));
  }

 private:
  static constexpr bool kIsActivation = requires { &Function::activation; };
  static constexpr bool kHasKernel = requires { Function::kKernel; };
  static constexpr bool kMapsFloats = requires { &Function::map_floats; };
  static constexpr TypeSet kLoopTypes = kIsActivation ? kTypes - DType::kFloat32 : kTypes;

  static Function make_function(const NodeInfo& node) {
    if constexpr (std::is_constructible_v<Function, const NodeInfo&>) {
      return Function(node);
    } else {
      return Function();
    }
  }

  template <class T>
  static void map(const UnaryOperatorBase& self, const void* input, void* output, int64_t first,
                  int64_t last) {
    [[maybe_unused]] const Function function = static_cast<const UnaryOperator&>(self).function_;
    const auto* x = static_cast<const Stored<T>*>(input);
    if constexpr (std::is_same_v<T, float> && kHasKernel) {
      kernels::apply_unary(Function::kKernel, x + first, static_cast<T*>(output) + first,
                           last - first);
    } else if constexpr (std::is_same_v<T, float> && kMapsFloats) {
      function.map_floats(x + first, static_cast<T*>(output) + first, last - first);
    } else {
      auto* y = static_cast<T*>(output);
      for (int64_t index = first; index < last; ++index) {
        y[index] = static_cast<T>(function(element_value<T>(x[index])));
      }
    }
  }

  Function function_;
};

// The row of an operator from T to T.
template <class Function, const TypeSet& kTypes = kFloatTypes>
constexpr OperatorDef unary_operator(std::string_view name, int since, std::string_view signature,
                                     std::string_view attributes = {}) {
  return {.name = name,
          .since = since,
          .signature = signature,
          .types = {{{"T", kTypes}}},
          .attributes = attributes,
          .traits = kInPlace | kUnary | kWidensHalves,
          .create = make<UnaryOperator<Function, kTypes>>};
}

}  // namespace sard::ops
