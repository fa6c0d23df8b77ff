// The program of an ElementwiseChain node, which its attributes hold.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "ir/attributes.h"
#include "kernels/activation.h"
#include "kernels/elementwise.h"

namespace sard::ops {

using ElementwiseFunction = std::variant<kernels::Binary, kernels::Unary, kernels::Activation>;

// Operands are numbered: the node's inputs first, and then the result of each step. The last step's
// is the node's output.
struct ElementwiseStep {
  ElementwiseFunction function;
  int64_t left = 0;
  int64_t right = 0;  // the same as `left` for a function of one operand
};

Attributes to_attributes(std::span<const ElementwiseStep> steps);
std::vector<ElementwiseStep> elementwise_steps(const Attributes& attributes);

}  // namespace sard::ops
