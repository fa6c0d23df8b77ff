#include "passes/pipeline.h"

#include <algorithm>

#include "passes/framework/analysis.h"
#include "passes/passes.h"
#include "passes/resolve/half_precision.h"
#include "passes/simplify/folding_budget.h"

namespace sard {
namespace {

enum class Stage { kSimplify, kLower };

struct NamedPass {
  Stage stage;
  std::string_view name;
  Pass* run;
};

// One line each, in the order in which they run.
constexpr NamedPass kPasses[] = {
    {Stage::kSimplify, "resolve_cast_like", resolve_cast_like},
    {Stage::kSimplify, "resolve_optionals", resolve_optionals},
    {Stage::kSimplify, "drop_identities", drop_identities},
    {Stage::kSimplify, "fold_constants", fold_constants},
    {Stage::kSimplify, "simplify_captures", simplify_captures},
    {Stage::kSimplify, "inline_branches", inline_branches},
    {Stage::kSimplify, "drop_zero_addends", drop_zero_addends},
    {Stage::kSimplify, "merge_transposes", merge_transposes},
    {Stage::kSimplify, "fold_into_conv", fold_into_conv},
    {Stage::kLower, "sparse_features", sparse_features},
    {Stage::kLower, "move_bytes", move_bytes},
    {Stage::kLower, "fuse_integer_products", fuse_integer_products},
    {Stage::kLower, "lower_low_bit", lower_low_bit},
    {Stage::kLower, "fuse_byte_operators", fuse_byte_operators},
    {Stage::kLower, "fuse_softmax", fuse_softmax},
    {Stage::kLower, "fuse_activations", fuse_activations},
    {Stage::kLower, "fuse_normalizations", fuse_normalizations},
    {Stage::kLower, "lower_products", lower_products},
    {Stage::kLower, "fold_constants", fold_half_weights},
    {Stage::kLower, "bypass_products", bypass_products},
    {Stage::kLower, "bypass_reshapes", bypass_reshapes},
    {Stage::kLower, "merge_transposes", merge_transposes},
    {Stage::kLower, "bypass_transposes", bypass_transposes},
    {Stage::kLower, "fuse_attention", fuse_attention},
    {Stage::kLower, "bypass_transposes", bypass_transposes},
    {Stage::kLower, "group_heads", group_heads},
    {Stage::kLower, "keep_half_caches", keep_half_caches},
    {Stage::kLower, "fuse_rotary", fuse_rotary},
    {Stage::kLower, "choose_layouts", choose_layouts},
    {Stage::kLower, "bypass_transposes", bypass_transposes},
    {Stage::kLower, "merge_transposes", merge_transposes},
    {Stage::kLower, "fuse_epilogues", fuse_epilogues},
    {Stage::kLower, "fuse_requantization", fuse_requantization},
    {Stage::kLower, "fuse_separable", fuse_separable},
    {Stage::kLower, "fuse_elementwise", fuse_elementwise},
    {Stage::kLower, "merge_duplicates", merge_duplicates},
    {Stage::kLower, "slice_early", slice_early},
    {Stage::kLower, "pack_tokens", pack_tokens},
    {Stage::kLower, "merge_products", merge_products},
};

// Simplifications open the way for each other, so they repeat, but not without bound.
constexpr int kMaxSimplifyRounds = 8;

// Inner graphs go first, while they and the graph around them are still freshly analysed.
bool apply_everywhere(Pass* run, Graph& graph, PassContext& context) {
  bool changed = false;
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    for (Subgraph& subgraph : graph.node(id).subgraphs) {
      changed |= apply_everywhere(run, *subgraph.graph, context);
    }
  }
  // Analysing all of the graph again keeps its symbols in step with those of its subgraphs.
  if (changed) {
    for (const NodeId id : graph.sorted_nodes()) analyze_node(graph, id, context, true);
  }
  const uint64_t edits = graph.edits();
  Rewriter rewriter(graph, &context);
  run(rewriter);
  if (graph.edits() == edits) return changed;
  remove_unused(graph);
  return true;
}

bool run_stage(Stage stage, Graph& graph, PassContext& context,
               std::span<const std::string> disabled) {
  bool changed = false;
  for (const NamedPass& pass : kPasses) {
    if (pass.stage != stage || std::ranges::find(disabled, pass.name) != disabled.end()) continue;
    if (!apply_everywhere(pass.run, graph, context)) continue;
    changed = true;
#ifdef SARD_VERIFY_PASSES
    graph.verify();
#endif
    analyze(graph, context);
  }
  return changed;
}

}  // namespace

void require_pass_names(std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (std::ranges::find(kPasses, name, &NamedPass::name) != std::end(kPasses)) continue;
    std::string known;
    for (const NamedPass& pass : kPasses) {
      if (&pass == std::ranges::find(kPasses, pass.name, &NamedPass::name))
        known += fmt::format("{}{}", known.empty() ? "" : ", ", pass.name);
    }
    fail(ErrorCode::kInvalidArgument, "there is no pass named '{}'; the passes are: {}", name,
         known);
  }
}

std::vector<std::string> lowering_passes_besides(std::span<const std::string_view> names) {
  std::vector<std::string> others;
  for (const NamedPass& pass : kPasses) {
    if (pass.stage == Stage::kLower && std::ranges::find(names, pass.name) == names.end())
      others.emplace_back(pass.name);
  }
  return others;
}

void resolve(Model& model, PassContext& context) {
  inline_functions(model, context.registry);
  Graph& graph = model.graph;
  require_supported(graph, context.registry);
  resolve_atan2(graph);
  for (size_t index = 0; index < model.inputs.size(); ++index) {
    const Port& port = model.inputs[index];
    SARD_REQUIRE(port.info.type.defined(), "input '{}' has no type", port.name);
    // Dimensions of one name get symbols of their own: models that mislabel them do exist.
    ValueInfo& info = graph.value(graph.inputs()[index]).info;
    info = port.info;
    if (!info.type.is_tensor()) info.shape.reset();
    const bool default_differs = port.default_value && info.shape &&
                                 !may_be_equal(*info.shape, to_dims(port.default_value->shape()));
    if (default_differs) info.shape.reset();
    name_unknown_dims(info, context);
  }
  analyze(graph, context);
  expand_gradients(graph, context);
  keep_floats_between_nodes(graph, context);
}

void simplify(Graph& graph, PassContext& context, std::span<const std::string> disabled) {
  remove_unused(graph);
  context.folding_budget = folding_budget_of(graph);
  for (int round = 0; round < kMaxSimplifyRounds; ++round) {
    if (!run_stage(Stage::kSimplify, graph, context, disabled)) break;
  }
}

void lower(Graph& graph, PassContext& context, std::span<const std::string> disabled) {
  run_stage(Stage::kLower, graph, context, disabled);
}

}  // namespace sard
