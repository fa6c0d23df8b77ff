// Tells which nodes call a model's own functions, and whether those calls can be expanded.
#pragma once

#include <array>
#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/model.h"
#include "registry/registry.h"

namespace sard {

class FunctionTable {
 public:
  FunctionTable(const std::vector<Function>& functions, const Registry& registry);

  // Null if the node is an operator's.
  const Function* callee(const Node& node) const;

  // Refuses recursion, and an expansion beyond the limits, without making it. Returns whether the
  // graph calls any function.
  bool check_calls(const Graph& graph);

 private:
  // The nodes that inlining would add for the graph. A function's own nodes count, the model's not.
  int64_t inlined_size(const Graph& graph);
  int64_t inlined_size(const Function& function);

  const Registry& registry_;
  std::map<std::array<std::string_view, 3>, const Function*> functions_;
  std::unordered_map<const Function*, int64_t> sizes_;
  std::vector<const Function*> call_stack_;
};

// Throws if `depth` calls within each other exceed the limit.
void require_call_depth(size_t depth, const Function& function);
// Throws if this many nodes exceed the limit.
void require_inlined_size(int64_t nodes);

}  // namespace sard
