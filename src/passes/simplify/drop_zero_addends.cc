#include "passes/passes.h"

#include <map>

#include "passes/framework/patterns.h"

namespace sard {
namespace {

// Adding +0 turns -0 into +0, so it may be dropped only after an operator that never gives -0.
bool is_never_negative_zero(const Graph& graph, ValueId id) {
  return std::ranges::any_of(std::array{"Abs", "Exp", "Log"}, [&](const char* op_type) {
    return producer_of(graph, id, op_type) != nullptr;
  });
}

bool adds_nothing(const Tensor& addend, bool allow_positive_zero) {
  const bool is_float = kFloatTypes.contains(addend.type());
  const int64_t width = element_size(addend.type());
  for (int64_t index = 0; index < addend.byte_size(); ++index) {
    const uint8_t byte = addend.data<uint8_t>()[index];
    const bool has_sign = is_float && index % width == width - 1;
    const bool is_zero = has_sign ? byte == 0x80 || (byte == 0 && allow_positive_zero) : byte == 0;
    if (!is_zero) return false;
  }
  return true;
}

bool keeps_shape(const std::optional<Dims>& shape, const Shape& addend) {
  if (addend.empty()) return true;
  if (!shape || shape->rank() < addend.rank()) return false;
  const Dims aligned = shape->from(shape->rank() - addend.rank());
  for (int axis = 0; axis < addend.rank(); ++axis) {
    if (addend[axis] != 1 && !aligned[axis].is(addend[axis])) return false;
  }
  return true;
}

}  // namespace

void drop_zero_addends(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  std::map<std::pair<ValueId, bool>, bool> verdicts;  // Many nodes may add one large constant.
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node& node = graph.node(id);
    if (!node.is("Add") || !broadcasts_like_numpy(node)) continue;
    for (size_t side = 0; side < 2; ++side) {
      const Tensor* addend = graph.constant(node.input(side));
      const ValueId other = node.input(1 - side);
      if (addend == nullptr || !keeps_shape(graph.value(other).info.shape, addend->shape()))
        continue;
      const bool allow_positive_zero = is_never_negative_zero(graph, other);
      const auto [verdict, is_new] = verdicts.try_emplace({node.input(side), allow_positive_zero});
      if (is_new) verdict->second = adds_nothing(*addend, allow_positive_zero);
      if (!verdict->second) continue;
      graph.replace_uses(node.output(0), other);
      break;
    }
  }
}

}  // namespace sard
