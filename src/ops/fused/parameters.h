// What the passes tell the fused operators. A window's geometry stays in ONNX's attributes.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "ir/domains.h"
#include "kernels/elementwise/activation.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/quantize.h"
#include "tensor/shape.h"

namespace sard::ops {

// An operator with kHasEpilogue takes its data, its weights, and then these.
inline constexpr size_t kBiasInput = 2;
inline constexpr size_t kAddendInput = 3;

// One with kRequantizes goes on. The last three are constants with an element for each column.
enum IntegerInput : uint8_t {
  kXScaleInput = 4,
  kXZeroPointInput,
  kWScalesInput,
  kWZeroPointsInput,
  kSumBiasInput,
};

// So does SeparableConv, whose weights are the depthwise filter, and whose bias and addend belong
// to whichever convolution comes last.
inline constexpr size_t kExpansionInput = 4;   // followed by its bias
inline constexpr size_t kProjectionInput = 6;  // followed by the bias that comes before it

// Of every operator with kHasEpilogue, and of SeparableConv.
struct ProductParameters {
  bool transposed = false;  // The weights are [columns, depth].
  kernels::Activation activation;
  // With kRequantizes: the result is bytes, and the addend is other bytes that are added to those.
  std::optional<kernels::ByteCoding> coding;
  std::optional<kernels::ByteCoding> addend_coding;
  std::optional<kernels::ByteCoding> sum_coding;
  // SeparableConv's inner activations.
  kernels::Activation after_expansion;
  kernels::Activation before_projection;

  bool operator==(const ProductParameters&) const = default;
};

// MergedLinear has a list of these.
struct MergedPart {
  ProductParameters product;
  size_t bias;  // its input; 0 for none

  bool operator==(const MergedPart&) const = default;
};

// Of the operators on bytes.
struct ByteParameters {
  kernels::ByteCoding left;
  kernels::ByteCoding right;
  kernels::ByteCoding result;

  bool operator==(const ByteParameters&) const = default;
};

namespace attention_input {
enum : uint8_t { kMask = 3, kSelection, kKeyShape, kValueShape, kTokens, kLengths };
}

// Each input is read, and the output is written, through a transposition.
struct AttentionParameters {
  std::array<Shape, 3> input_perms;
  Shape output_perm;
  float scale = 1;
  bool zeroes_nan_rows = false;
  int64_t group = 1;  // times that each head of the keys and values is repeated

  void transfer(auto& archive) {
    for (Shape& perm : input_perms) archive(perm);
    archive(output_perm, scale, zeroes_nan_rows, group);
  }
  // Whether each key's and each value's elements are neighbours.
  bool has_whole_rows() const {
    const int last = output_perm.rank() - 1;
    return input_perms[1][last - 1] == last && input_perms[2][last] == last;
  }
  bool operator==(const AttentionParameters&) const = default;
};

inline bool is_fused_attention(std::string_view op_type, std::string_view domain) {
  return domain == kFusedDomain && (op_type == "Attention" || op_type == "GroupedAttention");
}

struct LiveTokensParameters {
  size_t sequences = 0;  // The inputs after so many are masks.
  // Whether an output reads that token, masked or not.
  bool wants_first = false;
  bool wants_last = false;

  bool operator==(const LiveTokensParameters&) const = default;
};

using ElementwiseFunction = std::variant<kernels::Binary, kernels::Unary, kernels::Activation>;

// ElementwiseChain has a list of these. Operands are numbered: the node's inputs first, and then
// the result of each step. The last step's is the node's output.
struct ElementwiseStep {
  ElementwiseFunction function;
  int64_t left = 0;
  int64_t right = 0;  // the same as `left` for a function of one operand

  bool operator==(const ElementwiseStep&) const = default;
};

}  // namespace sard::ops
