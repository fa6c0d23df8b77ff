// Look-up of operators by domain, name and opset.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "registry/signature.h"

namespace sard {

class Registry {
 public:
  // The definition must outlive the registry and every session that uses it.
  void add(const OperatorDef& definition);

  // The definition that serves this opset, or null.
  std::shared_ptr<const Signature> find(std::string_view domain, std::string_view name,
                                        int opset) const;

  // Sorted by domain, name and first opset.
  std::vector<std::shared_ptr<const Signature>> all() const;

 private:
  using Key = std::pair<std::string_view, std::string_view>;
  std::map<Key, std::map<int, std::shared_ptr<const Signature>>> definitions_;
};

}  // namespace sard
