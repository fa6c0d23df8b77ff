#include "value_json.h"

#include <fmt/format.h>

#include <cmath>

namespace sard::cli {
namespace {

// JSON has no spelling for what is not finite.
Json element_json(double number) {
  if (std::isfinite(number)) return number;
  return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
}

// Through its shortest text, so that 0.1F does not come out as 0.10000000149011612.
Json element_json(float number) {
  return element_json(std::strtod(fmt::format("{}", number).c_str(), nullptr));
}

Json element_json(std::integral auto number) { return number; }

template <class T>
Json element_json(std::complex<T> number) {
  return Json::array({element_json(number.real()), element_json(number.imag())});
}

template <class T>
Json elements_as(ValueRef tensor, size_t count) {
  const Value converted = Value::converted(tensor, kTypeOf<T>);
  Json list = Json::array();
  for (const T element : converted.elements<T>().first(count))
    list.push_back(element_json(element));
  return list;
}

Json elements_json(ValueRef tensor, size_t limit) {
  const size_t count = std::min(tensor.size(), limit);
  switch (tensor.type()) {
    case SARD_STRING: {
      Json list = Json::array();
      for (size_t i = 0; i < count; ++i) list.push_back(tensor.string(i));
      return list;
    }
    case SARD_BOOL: return elements_as<bool>(tensor, count);
    case SARD_UINT64: return elements_as<uint64_t>(tensor, count);
    case SARD_DOUBLE: return elements_as<double>(tensor, count);
    case SARD_COMPLEX64: return elements_as<std::complex<float>>(tensor, count);
    case SARD_COMPLEX128: return elements_as<std::complex<double>>(tensor, count);
    default:
      return is_integer(tensor.type()) ? elements_as<int64_t>(tensor, count)
                                       : elements_as<float>(tensor, count);
  }
}

}  // namespace

bool is_integer(SardType type) {
  const std::string_view name = sard_type_name(type);
  return name.starts_with("int") || name.starts_with("uint");
}

Json to_json(ValueRef value, size_t limit) {
  Json result = Json::object();
  if (value.kind() == SARD_TENSOR) {
    result["shape"] = std::vector(value.dims().begin(), value.dims().end());
    if (limit > 0) result["values"] = elements_json(value, limit);
  } else if (value.kind() == SARD_SEQUENCE) {
    result["length"] = value.item_count();
    if (limit == 0) return result;
    Json& items = result["items"] = Json::array();
    for (size_t i = 0; i < std::min(value.item_count(), limit); ++i) {
      items.push_back(to_json(value.item(i), limit));
    }
  } else if (value.kind() == SARD_MAP) {
    result["length"] = value.map_keys().size();
    if (limit == 0) return result;
    result["keys"] = elements_json(value.map_keys(), limit);
    result["values"] = elements_json(value.map_values(), limit);
  }
  return result;
}

}  // namespace sard::cli
