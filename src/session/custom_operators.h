// The operators that one session has beyond the built-in ones.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/model.h"
#include "registry/registry.h"

namespace sard {

struct CustomOperator {
  std::shared_ptr<const OperatorDef> definition;
  int last_opset;
  bool replaces_builtin;
};

class CustomOperators {
 public:
  // Throws if another operator, custom or built-in, has the name in one of the same opsets.
  void add(CustomOperator custom);
  bool empty() const { return operators_.empty(); }

  // The built-in operators and these, for a model whose nodes it has fitted to them. This object,
  // or a copy, must outlive the registry and whatever is compiled with it.
  Registry apply_to(Model& model) const;

 private:
  void claim_nodes(Graph& graph) const;

  std::vector<CustomOperator> operators_;
};

// The domain that the definition of an operator must have if it replaces a built-in one. Passes
// know built-in operators by name, so they would otherwise rewrite its nodes, and make new ones.
std::string replacement_domain(std::string_view domain);

}  // namespace sard
