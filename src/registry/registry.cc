#include "registry/registry.h"

namespace sard {

void Registry::add(const OperatorDef& definition) {
  const bool added = definitions_[{definition.domain, definition.name}]
                         .emplace(definition.since, std::make_shared<Signature>(definition))
                         .second;
  SARD_REQUIRE(added, ErrorCode::kInvalidArgument,
               "operator {} of domain '{}' is registered twice for opset {}", definition.name,
               definition.domain, definition.since);
}

std::shared_ptr<const Signature> Registry::find(std::string_view domain, std::string_view name,
                                                int opset) const {
  const auto versions = definitions_.find({domain, name});
  if (versions == definitions_.end()) return nullptr;
  const auto later = versions->second.upper_bound(opset);
  return later == versions->second.begin() ? nullptr : std::prev(later)->second;
}

std::vector<std::shared_ptr<const Signature>> Registry::all() const {
  std::vector<std::shared_ptr<const Signature>> signatures;
  for (const auto& [key, versions] : definitions_) {
    for (const auto& [since, signature] : versions) signatures.push_back(signature);
  }
  return signatures;
}

}  // namespace sard
