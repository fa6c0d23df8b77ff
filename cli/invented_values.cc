#include "invented_values.h"

#include <functional>

namespace sard::cli {
namespace {

constexpr int64_t kSampleRate = 16000;

// An element, from its position along the last axis.
using Rule = std::function<double(int64_t)>;

Rule constant(int64_t number) {
  return [number](int64_t /*position*/) { return static_cast<double>(number); };
}

Rule rule_for(std::string_view name, SardType type, const Surroundings& around,
              std::mt19937_64& generator) {
  if (mentions(name, "padding_mask")) return constant(0);
  if (mentions(name, "mask")) return constant(1);
  if (name == "use_cache_branch") return constant(around.past_length > 0 ? 1 : 0);
  if (type != SARD_BOOL && !is_integer(type))
    return [&](int64_t /*position*/) { return static_cast<double>(generator() >> 40) * 0x1p-24; };
  if (mentions(name, "position"))
    return [&](int64_t at) {
      return static_cast<double>(around.past_length) + static_cast<double>(at);
    };
  if (name == "sr" || mentions(name, "sample_rate")) return constant(kSampleRate);
  if (mentions(name, "length") || name.ends_with("_lens") || name.ends_with("_len"))
    return constant(mentions(name, "past") ? around.past_length : around.length);
  // Most models accept 0 and 1. A narrow type may not hold a large table's indices.
  const uint64_t limit =
      around.index_limit > 0 && sard_type_size(type) >= 4 ? around.index_limit : 2;
  return [&, limit](int64_t /*position*/) { return static_cast<double>(generator() % limit); };
}

Value invent_tensor(std::string_view name, SardType type, const Shape& shape,
                    const Surroundings& around, std::mt19937_64& generator) {
  if (type == SARD_STRING) {
    Value tensor = Value::zeros(type, shape);
    for (size_t i = 0; i < tensor.size(); ++i)
      tensor.set_string(i, std::to_string(generator() % 10));
    return tensor;
  }
  if (type == SARD_COMPLEX64 || type == SARD_COMPLEX128) return Value::zeros(type, shape);
  const Rule rule = rule_for(name, type, around, generator);
  const Value numbers = Value::zeros(SARD_DOUBLE, shape);
  const int64_t row = shape.empty() ? 1 : shape.back();
  int64_t count = 0;
  for (double& number : numbers.elements<double>()) number = rule(count++ % row);
  return Value::converted(numbers, type);
}

}  // namespace

Value invent_value(const Port& port, const Shape& shape, const Surroundings& surroundings,
                   std::mt19937_64& generator) {
  const auto tensor = [&](SardType type, const Shape& dims) {
    return invent_tensor(port.name, type, dims, surroundings, generator);
  };
  Value item = port.key_type == SARD_UNDEFINED
                   ? tensor(port.element_type, shape)
                   : Value::map(tensor(port.key_type, {1}), tensor(port.element_type, {1}));
  return port.kind == SARD_SEQUENCE ? Value::sequence({&item, 1}) : std::move(item);
}

}  // namespace sard::cli
