#include "passes/passes.h"

#include "ops/fused/parameters.h"
#include "passes/framework/symbolic_elements.h"

namespace sard {
namespace {

// Reshape(Expand(Unsqueeze(source, 2))), from [batch, heads, length, depth] to `group` times the
// heads.
struct RepeatedHeads {
  ValueId source;
  int64_t group;
  ValueId shape;  // the result's, unless the other axes provably stay as they are
};

// The value that a Concat of single elements puts at this place, if that is what makes the list.
ValueId listed_element(const Graph& graph, ValueId list, size_t count, size_t index) {
  const Node* concat = producer_of(graph, list, "Concat");
  const auto is_single = [&](ValueId id) {
    const std::optional<Dims>& shape = graph.value(id).info.shape;
    return shape && provably_equal(*shape, {1});
  };
  return concat != nullptr && concat->inputs.size() == count &&
                 std::ranges::all_of(concat->inputs, is_single)
             ? concat->inputs[index]
             : kAbsent;
}

// Whether the Reshape is given the batch size and the length that the Expand was.
bool keeps_expanded_sizes(const Graph& graph, const Node& expand, const Node& reshape) {
  const auto is_shared = [&](size_t from, size_t to) {
    const std::optional<Dims> expanded = symbolic_elements(graph, expand.input(1));
    const std::optional<Dims> target = symbolic_elements(graph, reshape.input(1));
    if (expanded && target && expanded->rank() == 5 &&
        (*expanded)[static_cast<int>(from)].is((*target)[static_cast<int>(to)])) {
      return true;
    }
    const ValueId element = listed_element(graph, expand.input(1), 5, from);
    return element != kAbsent && element == listed_element(graph, reshape.input(1), 4, to);
  };
  return is_shared(0, 0) && is_shared(3, 2);
}

std::optional<RepeatedHeads> as_repeated_heads(const Graph& graph, ValueId id) {
  const Node* reshape = producer_of(graph, id, "Reshape");
  const Node* expand =
      reshape != nullptr ? producer_of(graph, reshape->input(0), "Expand") : nullptr;
  const Node* unsqueeze =
      expand != nullptr ? producer_of(graph, expand->input(0), "Unsqueeze") : nullptr;
  if (unsqueeze == nullptr || rank_of(graph, unsqueeze->input(0)) != 4 ||
      rank_of(graph, expand->output(0)) != 5 || rank_of(graph, id) != 4) {
    return std::nullopt;
  }
  const Tensor* listed = graph.constant(unsqueeze->input(1));
  const Ints axes =
      listed != nullptr ? to_integers(*listed) : unsqueeze->attributes.get_ints("axes");
  const Dims& source = *graph.value(unsqueeze->input(0)).info.shape;
  const Dims& wide = *graph.value(expand->output(0)).info.shape;
  if ((axes != Ints{2} && axes != Ints{-3}) || !wide[1].known() || !wide[2].known() ||
      wide[1].is(0) || wide[2].value() < 2 || !wide[1].is(source[1]) || !wide[4].is(source[3])) {
    return std::nullopt;
  }
  RepeatedHeads repeated = {unsqueeze->input(0), wide[2].value(), kAbsent};
  const Dims result = {source[0], wide[1] * wide[2], source[2], source[3]};
  if (wide[0].is(source[0]) && wide[3].is(source[2]) &&
      provably_equal(*graph.value(id).info.shape, result)) {
    return repeated;
  }
  // Exporters take the sizes from any input that they know to have them, such as another cache.
  const std::optional<Dims> target = symbolic_elements(graph, reshape->input(1));
  if (!target || target->rank() != 4 || !(*target)[1].is(result[1]) ||
      !(*target)[3].is(result[3]) || !keeps_expanded_sizes(graph, *expand, *reshape)) {
    return std::nullopt;
  }
  repeated.shape = reshape->input(1);
  return repeated;
}

// Exporters ask the repeated keys for their length, which would keep them from going.
void answer_shapes(Rewriter& rewriter, ValueId id, const RepeatedHeads& repeated) {
  Graph& graph = rewriter.graph();
  const auto list = [&](const Ints& values) {
    return graph.add_constant(Tensor::vector<int64_t>(values));
  };
  for (const Use use : std::vector(graph.value(id).uses)) {
    const Node& reader = graph.node(use.node);
    if (!reader.is("Shape")) continue;
    ValueId shape = repeated.shape;
    if (shape == kAbsent) {
      shape = rewriter.emit({.op_type = "Shape", .opset = 13, .inputs = {repeated.source}});
      shape = rewriter.emit(
          {.op_type = "Mul", .opset = 13, .inputs = {shape, list({1, repeated.group, 1, 1})}});
    }
    rewriter.replace(reader.output(0),
                     {.op_type = "Slice",
                      .opset = 13,
                      .name = reader.name,
                      .inputs = {shape, list({reader.attributes.get_int("start", 0)}),
                                 list({reader.attributes.get_int("end", 4)})}});
  }
}

}  // namespace

void group_heads(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    if (!node.is("Attention", kFusedDomain)) continue;
    const std::optional<RepeatedHeads> key = as_repeated_heads(graph, node.input(1));
    const std::optional<RepeatedHeads> value = as_repeated_heads(graph, node.input(2));
    auto parameters = node.attributes.parameters<ops::AttentionParameters>();
    if (!key || !value || key->group != value->group || parameters.input_perms[1][1] != 1 ||
        parameters.input_perms[2][1] != 1) {
      continue;
    }
    answer_shapes(rewriter, node.input(1), *key);
    answer_shapes(rewriter, node.input(2), *value);
    parameters.group = key->group;
    Node grouped = fused_node("GroupedAttention", node,
                              {node.input(0), key->source, value->source, node.input(3),
                               node.input(4), key->shape, value->shape},
                              parameters);
    rewriter.replace(node.output(0), std::move(grouped));
  }
}

}  // namespace sard
