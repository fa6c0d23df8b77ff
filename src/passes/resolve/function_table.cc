#include "passes/resolve/function_table.h"

#include <algorithm>

#include "ir/limits.h"

namespace sard {

void require_call_depth(size_t depth, const Function& function) {
  SARD_REQUIRE(depth <= kMaxFunctionDepth, ErrorCode::kUnsupported,
               "calls of functions are nested deeper than the limit of {}, at function '{}'",
               kMaxFunctionDepth, function.name);
}

void require_inlined_size(int64_t nodes) {
  SARD_REQUIRE(nodes <= kMaxInlinedNodes, ErrorCode::kUnsupported,
               "the expansion of the model's functions exceeds the limit of {} nodes",
               kMaxInlinedNodes);
}

FunctionTable::FunctionTable(const std::vector<Function>& functions, const Registry& registry)
    : registry_(registry) {
  for (const Function& function : functions) {
    functions_[{function.domain, function.name, function.overload}] = &function;
  }
}

const Function* FunctionTable::callee(const Node& node) const {
  // Exporters ship bodies for standard operators that an engine may lack.
  const bool standard = node.domain.empty() || node.domain.starts_with("ai.onnx.");
  if (standard && node.overload.empty() && registry_.find(node.domain, node.op_type, node.opset)) {
    return nullptr;
  }
  const auto found = functions_.find({node.domain, node.op_type, node.overload});
  if (found != functions_.end()) return found->second;
  SARD_REQUIRE(node.overload.empty(), "{}: function '{}' of domain '{}' has no overload '{}'",
               describe(node), node.op_type, node.domain, node.overload);
  return nullptr;
}

bool FunctionTable::check_calls(const Graph& graph) {
  inlined_size(graph);
  return !sizes_.empty();
}

int64_t FunctionTable::inlined_size(const Graph& graph) {
  int64_t size = call_stack_.empty() ? 0 : graph.node_count();
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node& node = graph.node(id);
    if (const Function* function = callee(node)) size += inlined_size(*function);
    for (const Subgraph& subgraph : node.subgraphs) size += inlined_size(*subgraph.graph);
    require_inlined_size(size);
  }
  return size;
}

int64_t FunctionTable::inlined_size(const Function& function) {
  if (const auto known = sizes_.find(&function); known != sizes_.end()) return known->second;
  std::string cycle;
  for (auto caller = std::ranges::find(call_stack_, &function); caller != call_stack_.end();
       ++caller) {
    cycle += (*caller)->name + " -> ";
  }
  SARD_REQUIRE(cycle.empty(), "function '{}' is recursive ({}{}), and ONNX allows no recursion",
               function.name, cycle, function.name);
  call_stack_.push_back(&function);
  require_call_depth(call_stack_.size(), function);
  const int64_t size = inlined_size(function.body);
  call_stack_.pop_back();
  return sizes_[&function] = size;
}

}  // namespace sard
