#pragma once

#include <optional>

#include "kernels/activation.h"
#include "registry/operator.h"

namespace sard::ops {

// An operator that a fusion pass can ask whether a kernel's epilogue could do its work.
class ActivationOperator : public Operator {
 public:
  // Set if the node maps its first input, of floats, by this function and reads nothing else.
  virtual std::optional<kernels::Activation> as_activation() const = 0;
};

}  // namespace sard::ops
