#include "ops/fused/elementwise_steps.h"

namespace sard::ops {

using kernels::Activation;

// A step is four of "steps" (family, function, left, right) and two of "parameters".
Attributes to_attributes(std::span<const ElementwiseStep> steps) {
  Ints numbers;
  Floats parameters;
  for (const ElementwiseStep& step : steps) {
    Activation activation;
    const int64_t code = std::visit(
        [&]<class Function>(Function function) {
          if constexpr (std::is_same_v<Function, Activation>) {
            activation = function;
            return static_cast<int64_t>(function.kind);
          } else {
            return static_cast<int64_t>(function);
          }
        },
        step.function);
    numbers.insert(numbers.end(),
                   {static_cast<int64_t>(step.function.index()), code, step.left, step.right});
    parameters.insert(parameters.end(), {activation.alpha, activation.beta});
  }
  return {{"steps", numbers}, {"parameters", parameters}};
}

std::vector<ElementwiseStep> elementwise_steps(const Attributes& attributes) {
  const Ints& numbers = attributes.get_ints("steps");
  const Floats& parameters = attributes.get_floats("parameters");
  std::vector<ElementwiseStep> steps;
  for (size_t index = 0; index < numbers.size() / 4; ++index) {
    const int64_t* fields = &numbers[4 * index];
    const ElementwiseFunction families[] = {
        static_cast<kernels::Binary>(fields[1]), static_cast<kernels::Unary>(fields[1]),
        Activation{static_cast<Activation::Kind>(fields[1]), parameters[2 * index],
                   parameters[2 * index + 1]}};
    steps.push_back({families[fields[0]], fields[2], fields[3]});
  }
  return steps;
}

}  // namespace sard::ops
