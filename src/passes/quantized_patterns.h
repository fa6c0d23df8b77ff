// What the passes for quantized graphs share.
#pragma once

#include <optional>

#include "base/function_ref.h"
#include "ops/common/byte_coding.h"
#include "ops/common/layout_perms.h"
#include "passes/pass.h"

namespace sard {

using kernels::ByteCoding;
using ops::channels_first_perm;
using ops::channels_last_perm;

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

// The node without its outputs and its operator.
Node copy_of_node(const Node& node);

Node transpose_node(ValueId input, Ints perm);

// Changes an analysed graph, and analyses what it adds, so that the next match can rely on it.
class Rewriter {
 public:
  Rewriter(Graph& graph, PassContext& context) : graph_(graph), context_(context) {}

  bool changed() const { return changed_; }

  void add(Node node);
  // Like the functions of rewrite.h.
  ValueId emit(Node node);
  void replace(ValueId output, Node node);
  // The same for a node that is channels-last in its first input and its output.
  void replace_channels_last(ValueId output, int rank, Node node);
  // Replaces a node of any number of outputs. Each of the old ones is then made by finish(new one).
  void replace_all(NodeId id, Node node, FunctionRef<Node(ValueId)> finish);

 private:
  Graph& graph_;
  PassContext& context_;
  bool changed_ = false;
};

}  // namespace sard
