#include "ops/ml/ml_attributes.h"

#include <fmt/ranges.h>

namespace sard::ops {
namespace {

Tensor list_elements(const Attribute& attribute) {
  if (const auto* ints = std::get_if<Ints>(&attribute)) return Tensor::vector<int64_t>(*ints);
  if (const auto* floats = std::get_if<Floats>(&attribute)) return Tensor::vector<float>(*floats);
  if (const auto* texts = std::get_if<Strings>(&attribute)) {
    return Tensor::vector<std::string>(*texts);
  }
  const auto& tensor = std::get<Tensor>(attribute);
  return tensor.reshaped({tensor.size()});
}

}  // namespace

std::optional<Tensor> optional_list(const Attributes& attributes,
                                    std::initializer_list<std::string_view> names) {
  std::optional<Tensor> chosen;
  for (const std::string_view name : names) {
    const auto entry = attributes.entries().find(name);
    if (entry == attributes.entries().end()) continue;
    Tensor list = list_elements(entry->second);
    if (chosen && chosen->size() > 0) {
      SARD_REQUIRE(list.size() == 0, "only one of {} may be given", fmt::join(names, ", "));
    } else {
      chosen = std::move(list);
    }
  }
  return chosen;
}

Tensor required_list(const Attributes& attributes, std::initializer_list<std::string_view> names) {
  std::optional<Tensor> list = optional_list(attributes, names);
  SARD_REQUIRE(list, "attribute {} is required", fmt::join(names, " or "));
  return std::move(*list);
}

void require_per_feature(std::string_view name, int64_t entries, const Dims& shape) {
  SARD_REQUIRE(entries == 1 || (!shape.empty() && shape.back().may_be(entries)),
               "{} has {} entries, but must have 1, or one per feature of X, which has shape {}",
               name, entries, shape);
}

}  // namespace sard::ops
