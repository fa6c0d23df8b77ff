// What the passes for quantized graphs share.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "ops/common/byte_coding.h"
#include "ops/fused/parameters.h"

namespace sard {

using kernels::ByteCoding;

inline constexpr int kQuantizationOpset = 21;

bool is_byte_tensor(const Graph& graph, ValueId id);

// Whether the value is present, and provably has one element.
bool is_single(const Graph& graph, ValueId id);

// The coding of bytes of the given type, if both parameters are constant and single. The scale must
// be positive, and so far from the limits of float that several can be multiplied.
std::optional<ByteCoding> constant_coding(const Graph& graph, ValueId scale, ValueId zero_point,
                                          ValueId bytes);

// That of a QuantizeLinear or DequantizeLinear between floats and bytes.
std::optional<ByteCoding> coding_of(const Graph& graph, const Node& node);

struct CodedBytes {
  ValueId bytes;
  ByteCoding coding;
};

// What a value is dequantized from, and what its one use quantizes it to.
std::optional<CodedBytes> dequantized_from(const Graph& graph, ValueId id);
std::optional<CodedBytes> only_quantized_to(const Graph& graph, ValueId id);

ValueId add_zero_point(Graph& graph, const ByteCoding& coding);
// A QuantizeLinear or a DequantizeLinear.
Node coding_node(Graph& graph, std::string op_type, ValueId input, const ByteCoding& coding);

}  // namespace sard
