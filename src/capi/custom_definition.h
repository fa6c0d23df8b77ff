// A SardOp, checked, copied and turned into an ordinary operator definition.
#pragma once

#include <sard/plugin.h>

#include <memory>
#include <string>
#include <vector>

#include "registry/operator.h"

namespace sard::capi {

struct CustomPorts {
  // Of the port that a position falls on.
  SardType type_at(size_t index) const { return types[std::min(index, types.size() - 1)]; }
  // How many positions an operator may ask about, on a node that has `on_node` of them.
  size_t addressable(size_t on_node) const {
    return std::max(on_node, types.size() - (variadic ? 1 : 0));
  }

  std::vector<SardType> types;
  size_t required = 0;
  bool variadic = false;
};

// The input that a SARD_SAME_AS type names.
inline size_t source_input(SardType type) { return static_cast<size_t>(-2 - int64_t{type}); }

class CustomDefinition : public OperatorDef {
 public:
  // `library` stays loaded for as long as the definition lives.
  CustomDefinition(const SardOp& entry, std::string_view in_domain, std::shared_ptr<void> library);
  CustomDefinition(const CustomDefinition&) = delete;
  CustomDefinition& operator=(const CustomDefinition&) = delete;

  bool replaces_builtin() const { return (op.flags & SARD_REPLACES_BUILTIN) != 0; }

  const SardOp op;  // Its name and types may be gone.
  const CustomPorts inputs;
  const CustomPorts outputs;
  const int last_opset;

 private:
  std::string name_text_;
  std::string domain_text_;
  std::string signature_text_;
  std::shared_ptr<void> library_;
};

}  // namespace sard::capi
