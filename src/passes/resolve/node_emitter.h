// Adds formulas to an analysed graph, as standard operators.
#pragma once

#include "passes/framework/rewrite.h"

namespace sard {

// Each node is analysed as it is added, so its output's type and shape can be asked for at once.
class NodeEmitter {
 public:
  // `count` is that of the nodes emitted so far, which has a limit.
  NodeEmitter(Graph& graph, PassContext& context, int preferred_opset, int64_t& count);

  int opset() const { return opset_; }
  const ValueInfo& info(ValueId id) const { return graph_.value(id).info; }

  void add(Node node);
  // Gives the node one new output.
  ValueId apply(Node node);
  ValueId apply(std::string op_type, std::vector<ValueId> inputs, Attributes attributes = {});

  ValueId integers(const Ints& values);
  ValueId cast_like(ValueId value, ValueId like);
  ValueId number_like(double number, ValueId like);  // a scalar of its type
  ValueId filled_like(double number, ValueId like);  // of its type and shape
  ValueId shape(ValueId value) { return apply("Shape", {value}); }
  ValueId reshape_like(ValueId value, ValueId like);
  // Undoes broadcasting: sums the value over the axes along which `like` would be repeated.
  ValueId sum_like(ValueId value, ValueId like);

 private:
  Rewriter rewriter_;
  Graph& graph_;
  int opset_;
  int64_t& count_;
};

}  // namespace sard
