// The activation functions of RNN, GRU and LSTM.
#pragma once

#include <span>
#include <vector>

#include "ir/attributes.h"

namespace sard::ops {

struct GateFunction {
  enum class Kind : uint8_t {
    kSigmoid,
    kTanh,
    kRelu,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kHardSigmoid,
    kElu,
    kSoftsign,
    kSoftplus,
  };

  // In place. Defined for float and double.
  template <class T>
  void apply(T* data, int64_t count) const;

  bool operator==(const GateFunction&) const = default;

  Kind kind;
  float alpha = 0;
  float beta = 0;
};

// The functions that the attributes name, or else `defaults`, for each direction in turn.
std::vector<GateFunction> read_gate_functions(const Attributes& attributes,
                                              std::span<const GateFunction::Kind> defaults,
                                              int64_t directions);

}  // namespace sard::ops
