#include "passes/recode_products.h"

#include "base/cpu.h"
#include "ops/linear_algebra/linear_weights.h"
#include "passes/rewrite.h"

namespace sard {
namespace {

bool recode_where(Graph& graph, ops::Recoding recoding,
                  FunctionRef<bool(int64_t depth, int64_t columns)> pays) {
  bool changed = false;
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    if (!node.is("Linear", kFusedDomain) || node.attributes.has("recoding")) continue;
    const kernels::MatrixView weights = ops::view_of_weights(
        *graph.constant(node.input(1)), node.attributes.get_flag("transposed"));
    if (!pays(weights.rows, weights.columns)) continue;
    Node recoded = take_node(graph, id);
    recoded.attributes.set("recoding", static_cast<int64_t>(recoding));
    graph.add_node(std::move(recoded));
    changed = true;
  }
  return changed;
}

}  // namespace

bool round_products(Graph& graph, PassContext& context) {
  return context.precision == Precision::kBfloat16 && has_bfloat16_dot() &&
         recode_where(graph, ops::Recoding::kBfloat16, [](int64_t depth, int64_t columns) {
           return std::min(depth, columns) >= 32;
         });
}

}  // namespace sard
