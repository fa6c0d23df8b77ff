// The listing of the built-in operators.
#include <deque>
#include <memory>

#include "capi/entries.h"
#include "capi/status.h"
#include "ir/graph.h"
#include "ops/builtin.h"

using namespace sard;
using namespace sard::capi;

namespace {

struct ListedOperator {
  explicit ListedOperator(const Signature& parsed)
      : domain(parsed.definition.domain),
        name(parsed.definition.name),
        signature(parsed.definition.signature),
        since(parsed.definition.since) {
    for (const AttributeSpec& spec : parsed.attributes) attributes.add(spec.name, spec.kind);
    for (const TypeVariable& variable : parsed.definition.types) {
      if (!variable.name.empty()) types.add(variable.name, to_string(variable.types));
    }
  }

  std::string domain;
  std::string name;
  std::string signature;
  int since;
  Entries attributes;
  Entries types;
};

// Null, with the reason in sard_last_error, if the list cannot be made.
const std::deque<ListedOperator>* listing() {
  const std::deque<ListedOperator>* result = nullptr;
  guarded([&] {
    static const auto* const all = [] {
      auto definitions = std::make_unique<std::deque<ListedOperator>>();
      for (const auto& parsed : builtin_registry().all()) {
        if (parsed->definition.domain != kFusedDomain) definitions->emplace_back(*parsed);
      }
      return definitions.release();
    }();
    result = all;
  });
  return result;
}

const ListedOperator* listed(size_t index) {
  return index < sard_operator_count() ? &(*listing())[index] : nullptr;
}

const char* listed_text(size_t index, std::string ListedOperator::*field) {
  const ListedOperator* definition = listed(index);
  return definition != nullptr ? (definition->*field).c_str() : nullptr;
}

const SardEntry* listed_entries(size_t index, Entries ListedOperator::*field, size_t* count) {
  const ListedOperator* definition = listed(index);
  return Entries::expose(definition != nullptr ? &(definition->*field) : nullptr, count);
}

}  // namespace

size_t sard_operator_count(void) {
  const auto* definitions = listing();
  return definitions != nullptr ? definitions->size() : 0;
}

const char* sard_operator_domain(size_t index) {
  return listed_text(index, &ListedOperator::domain);
}

const char* sard_operator_name(size_t index) { return listed_text(index, &ListedOperator::name); }

int sard_operator_since(size_t index) {
  const ListedOperator* definition = listed(index);
  return definition != nullptr ? definition->since : 0;
}

const char* sard_operator_signature(size_t index) {
  return listed_text(index, &ListedOperator::signature);
}

const SardEntry* sard_operator_attributes(size_t index, size_t* count) {
  return listed_entries(index, &ListedOperator::attributes, count);
}

const SardEntry* sard_operator_types(size_t index, size_t* count) {
  return listed_entries(index, &ListedOperator::types, count);
}
