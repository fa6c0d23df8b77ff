// A padded token that only masked attention reads cannot reach an output. The row-wise nodes then
// work on the other tokens alone, packed into one sequence, which is unpacked for all other nodes.
// ops/fused/token_packing.cc decides in each run which tokens those are.
#include "passes/passes.h"

#include <map>
#include <ranges>
#include <set>

#include "ops/fused/parameters.h"
#include "passes/rows/row_wise.h"
#include "registry/operator.h"

namespace sard {
namespace {

namespace attention_input = ops::attention_input;

// It has a mask, and its inputs and output are [batch, token, head, column].
bool is_token_attention(const Node& node) {
  if (!node.is("Attention", kFusedDomain) || node.input(attention_input::kMask) == kAbsent)
    return false;
  const auto& parameters = node.attributes.parameters<ops::AttentionParameters>();
  const Shape by_head = {0, 2, 1, 3};
  return parameters.input_perms == std::array{by_head, Shape{0, 2, 3, 1}, by_head} &&
         parameters.output_perm == by_head;
}

// Unknown unless the shape is [batch, token, ...] or [rows, columns].
Dim row_length(const Graph& graph, ValueId id) {
  const std::optional<Dims>& shape = graph.value(id).info.shape;
  if (!shape || shape->rank() < 2) return {};
  return product(*shape, shape->rank() == 2 ? 1 : 2, shape->rank());
}

class TokenPacker {
 public:
  explicit TokenPacker(Rewriter& rewriter)
      : rewriter_(rewriter), graph_(rewriter.graph()), order_(graph_.sorted_nodes()) {}

  void run() {
    find_members();
    drop_early_members();
    if (!masks_.empty() && keeps_axes() && can_choose_tokens_first()) rewrite();
  }

 private:
  // The inputs whose padded tokens matter only to the output's padded tokens.
  std::optional<std::vector<size_t>> token_inputs(const Node& node) const {
    if (is_token_attention(node)) return {{0, 1, 2}};
    if (!node.is("Reshape")) return row_inputs(graph_, node);
    const Dim length = row_length(graph_, node.input(0));
    if (length.known() && length.is(row_length(graph_, node.output(0)))) return {{0}};
    return std::nullopt;
  }

  // Members are the nodes whose padded tokens nothing reads.
  void find_members() {
    const auto has_one_token = find_descendants(
        [&](NodeId id) { return token_read_by(graph_, graph_.node(id)).has_value(); });
    for (const NodeId id : std::views::reverse(order_)) {
      const Node& node = graph_.node(id);
      auto inputs = token_inputs(node);
      if (!inputs || has_one_token[node.output(0)] || graph_.value(node.output(0)).output_uses > 0)
        continue;
      const auto spares_padding = [&](Use use) {
        const Node& reader = graph_.node(use.node);
        const auto member = members_.find(use.node);
        return has_trait(reader, kReadsShapesOnly) ||
               (member != members_.end() && std::ranges::count(member->second, use.input) > 0) ||
               (use.input == 0 && token_read_by(graph_, reader));
      };
      if (std::ranges::all_of(graph_.value(node.output(0)).uses, spares_padding))
        members_.emplace(id, std::move(*inputs));
    }
  }

  bool is_inner(ValueId id) const { return members_.contains(graph_.value(id).producer); }

  // What comes before the first product, such as the sum of embeddings, is cheap and may broadcast.
  void drop_early_members() {
    for (const NodeId id : order_) {
      const auto member = members_.find(id);
      if (member == members_.end()) continue;
      const Node& node = graph_.node(id);
      const auto follows = [&](size_t index) { return is_inner(node.input(index)); };
      if (!is_linear(node) && std::ranges::none_of(member->second, follows)) {
        members_.erase(member);
        continue;
      }
      for (const size_t index : member->second) {
        if (!follows(index)) roots_.insert(node.input(index));
      }
      if (is_token_attention(node)) masks_.insert(node.input(attention_input::kMask));
      for (const Use use : graph_.value(node.output(0)).uses) {
        const std::optional<Token> token = token_read_by(graph_, graph_.node(use.node));
        wanted_.wants_first |= token == Token::kFirst;
        wanted_.wants_last |= token == Token::kLast;
      }
    }
  }

  // A run packs only if all the roots and masks have the same batch and length. Whether each
  // member then has them too: for a Reshape, one of the two implies the other.
  bool keeps_axes() const {
    std::array<std::set<std::pair<bool, int64_t>>, 2> equal;  // to the batch, and to the length
    const auto key = [&](ValueId id, int axis) {
      const Dim dim = (*graph_.value(id).info.shape)[axis];
      return std::pair(dim.known(), dim.known() ? dim.value() : dim.symbol_id());
    };
    const auto add = [&](ValueId id) {
      for (const int axis : {0, 1}) equal[axis].insert(key(id, axis));
    };
    for (const ValueId root : roots_) {
      if (rank_of(graph_, root).value_or(0) < 3) return false;
      add(root);
    }
    for (const NodeId id : order_) {
      const ValueId output = graph_.node(id).output(0);
      if (!members_.contains(id) || rank_of(graph_, output).value_or(0) < 3) continue;
      if (graph_.node(id).is("Reshape") && !equal[0].contains(key(output, 0)) &&
          !equal[1].contains(key(output, 1))) {
        return false;
      }
      add(output);
    }
    return true;
  }

  // For each value, whether it depends on a node that `is_origin`.
  std::vector<bool> find_descendants(FunctionRef<bool(NodeId)> is_origin) const {
    std::vector<bool> descends(graph_.value_count());
    for (const NodeId id : order_) {
      const Node& node = graph_.node(id);
      const auto is_marked = [&](ValueId input) { return input != kAbsent && descends[input]; };
      const bool marks = is_origin(id) || std::ranges::any_of(node.inputs, is_marked);
      for (const ValueId output : node.outputs) {
        if (output != kAbsent) descends[output] = marks;
      }
    }
    return descends;
  }

  bool can_choose_tokens_first() const {
    const auto is_late = find_descendants([&](NodeId id) { return members_.contains(id); });
    const auto late = [&](ValueId id) { return is_late[id]; };
    return std::ranges::none_of(roots_, late) && std::ranges::none_of(masks_, late);
  }

  bool is_packed(NodeId id) const {
    return members_.contains(id) && !graph_.node(id).is("Reshape") &&
           !is_token_attention(graph_.node(id));
  }

  void rewrite() {
    const Node& origin = graph_.node(members_.begin()->first);
    std::vector<ValueId> inputs(roots_.begin(), roots_.end());
    inputs.insert(inputs.end(), masks_.begin(), masks_.end());
    wanted_.sequences = roots_.size();
    const ValueId tokens = rewriter_.emit(fused_node("LiveTokens", origin, inputs, wanted_));
    std::map<ValueId, ValueId> converted;  // to the other form
    for (const NodeId id : order_) {
      const Node& node = graph_.node(id);
      for (size_t index = 0; index < node.inputs.size(); ++index) {
        const ValueId input = node.inputs[index];
        const bool packs = is_packed(id) && std::ranges::count(members_.at(id), index) > 0;
        if (input == kAbsent || packs == is_packed(graph_.value(input).producer)) continue;
        const auto [other, is_new] = converted.try_emplace(input);
        if (is_new) {
          other->second = rewriter_.emit(
              packs ? fused_node("PackTokens", node, {input, tokens})
                    : fused_node("UnpackTokens", node, {input, tokens, *roots_.begin()}));
        }
        graph_.set_input(id, index, other->second);
      }
      if (!members_.contains(id) || !is_token_attention(node)) continue;
      Node attention = copy_of_node(node);
      attention.inputs.resize(attention_input::kTokens, kAbsent);
      attention.inputs.push_back(tokens);
      rewriter_.replace(node.output(0), std::move(attention));
    }
  }

  Rewriter& rewriter_;
  Graph& graph_;
  std::vector<NodeId> order_;
  std::map<NodeId, std::vector<size_t>> members_;  // with their token inputs
  std::set<ValueId> roots_;                        // the sequences that enter
  std::set<ValueId> masks_;
  ops::LiveTokensParameters wanted_;
};

}  // namespace

void pack_tokens(Rewriter& rewriter) { TokenPacker(rewriter).run(); }

}  // namespace sard
