// Integer convolutions and pools are made between two Transposes. The second one moves down, past
// each node that can work in either layout, until merge_transposes cancels it against a first one.
#include "passes/choose_integer_layouts.h"

#include <algorithm>
#include <unordered_set>

#include "ops/common/activation_operator.h"
#include "passes/patterns.h"
#include "passes/quantized_patterns.h"
#include "passes/rewrite.h"

namespace sard {
namespace {

constexpr std::string_view kPairwise[] = {"Add", "ByteAdd", "ByteMul", "Div", "Mul", "Sub"};

class TransposeSinker {
 public:
  TransposeSinker(Graph& graph, PassContext& context) : graph_(graph), rewriter_(graph, context) {}

  bool run() {
    for (const NodeId id : graph_.sorted_nodes()) {
      const Node& node = graph_.node(id);
      if (node.removed || (!node.domain.empty() && node.domain != kFusedDomain)) continue;
      if (node.is("IntegerConv", kFusedDomain) || node.is("ByteAveragePool", kFusedDomain)) {
        images_.insert(node.output(0));
      } else if (std::optional<Node> moved = channels_last_form(node)) {
        sink(id, std::move(*moved));
      }
    }
    return rewriter_.changed();
  }

 private:
  // The channels-last value that this one is turned back from.
  ValueId twin_of(ValueId id) const {
    const Node* transpose = producer_of(graph_, id, "Transpose");
    const auto perm = transpose != nullptr ? permutation_of(graph_, *transpose) : std::nullopt;
    const bool turns_back =
        perm && perm->size() >= 3 && *perm == channels_first_perm(static_cast<int>(perm->size()));
    return turns_back ? transpose->input(0) : kAbsent;
  }

  bool quantizes_whole(const Node& node) const {
    return node.is("DynamicQuantizeLinear") ||
           (node.is("QuantizeLinear") && is_single(graph_, node.input(1)));
  }

  std::optional<Node> channels_last_form(const Node& node) {
    const auto is_image = [&](ValueId id) { return images_.contains(twin_of(id)); };
    // The result of a float convolution may be on its way to an integer one.
    const bool follows_floats = quantizes_whole(node) && twin_of(node.input(0)) != kAbsent;
    if (!follows_floats && std::ranges::none_of(node.inputs, is_image)) return std::nullopt;
    rank_ = rank_of(graph_, node.output(0)).value_or(0);
    if (rank_ < 3) return std::nullopt;
    Node moved = copy_of_node(node);
    if (node.is("Concat") || node.is("Split")) {
      const int64_t axis = node.attributes.get_int("axis", node.is("Split") ? 0 : 1);
      moved.attributes.set("axis", channels_first_perm(rank_)[normalize_axis(axis, rank_)]);
    }
    if (node.is("Concat") || std::ranges::find(kPairwise, node.op_type) != std::end(kPairwise))
      return with_all_inputs_moved(std::move(moved));
    moved.inputs[0] = twin_of(node.input(0));
    if (moved.inputs[0] == kAbsent) return std::nullopt;
    if ((node.is("MaxPool") || node.is("AveragePool")) && node.outputs.size() == 1) {
      const bool on_bytes = is_byte_tensor(graph_, node.input(0));
      if (!on_bytes && !is_float_tensor(graph_, node.input(0))) return std::nullopt;
      return fused_node(on_bytes ? "ByteMaxPool" : node.op_type, node, moved.inputs,
                        node.attributes);
    }
    const bool treats_all_alike =
        quantizes_whole(node) || node.is("Split") || node.is("ByteLookup", kFusedDomain) ||
        (node.is("DequantizeLinear") && is_single(graph_, node.input(1))) ||
        dynamic_cast<const ops::ActivationOperator*>(node.op.get()) != nullptr;
    return treats_all_alike ? std::optional(std::move(moved)) : std::nullopt;
  }

  // A constant with one element, or with one for each channel, as a vector.
  std::optional<Tensor> channel_vector(ValueId id) const {
    const Tensor* constant = graph_.constant(id);
    if (constant == nullptr || constant->rank() > rank_) return std::nullopt;
    const int axis = constant->rank() + 1 - rank_;
    if (constant->size() != (axis >= 0 ? constant->dim(axis) : 1)) return std::nullopt;
    return constant->reshaped({constant->size()});
  }

  std::optional<Node> with_all_inputs_moved(Node node) {
    const bool broadcasts = !node.is("Concat");
    const auto can_move = [&](ValueId id) {
      return rank_of(graph_, id) == rank_ || (broadcasts && channel_vector(id));
    };
    if ((node.domain.empty() && !broadcasts_like_numpy(node)) ||
        !std::ranges::all_of(node.inputs, can_move)) {
      return std::nullopt;
    }
    for (ValueId& input : node.inputs) {
      if (auto vector = broadcasts ? channel_vector(input) : std::nullopt) {
        input = graph_.add_constant(std::move(*vector));
      } else if (twin_of(input) != kAbsent) {
        input = twin_of(input);
      } else {
        input = rewriter_.emit(transpose_node(input, channels_last_perm(rank_)));
      }
    }
    return node;
  }

  void sink(NodeId id, Node moved) {
    rewriter_.replace_all(id, std::move(moved), [&](ValueId result) {
      // DynamicQuantizeLinear's scalars get Transposes that do nothing, and drop out with the rest.
      if (rank_of(graph_, result) == 0) return transpose_node(result, {});
      images_.insert(result);
      return transpose_node(result, channels_first_perm(rank_));
    });
  }

  Graph& graph_;
  Rewriter rewriter_;
  int rank_ = 0;                        // of the images at the node in hand
  std::unordered_set<ValueId> images_;  // that are channels-last for the integer operators' sake
};

}  // namespace

bool choose_integer_layouts(Graph& graph, PassContext& context) {
  return TransposeSinker(graph, context).run();
}

}  // namespace sard
