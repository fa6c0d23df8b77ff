// The notation of Einsum.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tensor/dims.h"

namespace sard::ops {

// A label is a letter's code. The axes that an ellipsis stands for take the numbers below kMaxRank,
// counted from the last.
using Label = uint8_t;
using Labels = AxisList<Label>;
inline constexpr int kLabelCount = 128;

// An equation applied to its operands' shapes.
struct LabelledAxes {
  std::vector<Labels> inputs;
  Labels output;
  std::array<Dim, kLabelCount> sizes;  // after broadcasting
};

class EinsumEquation {
 public:
  EinsumEquation(std::string_view text, size_t operands);

  LabelledAxes label(std::span<const Dims> shapes) const;

 private:
  // Letters, and one '.' for an ellipsis.
  std::vector<std::string> inputs_;
  std::string output_;
};

}  // namespace sard::ops
