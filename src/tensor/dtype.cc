#include "tensor/dtype.h"

#include <array>

namespace sard {
namespace {

struct Description {
  std::string_view name;
  int bits;
};

constexpr std::array<Description, kDTypeCount> kDescriptions = {{
    {"undefined", 0},      {"float", 32},       {"uint8", 8},          {"int8", 8},
    {"uint16", 16},        {"int16", 16},       {"int32", 32},         {"int64", 64},
    {"string", 0},         {"bool", 8},         {"float16", 16},       {"double", 64},
    {"uint32", 32},        {"uint64", 64},      {"complex64", 64},     {"complex128", 128},
    {"bfloat16", 16},      {"float8e4m3fn", 8}, {"float8e4m3fnuz", 8}, {"float8e5m2", 8},
    {"float8e5m2fnuz", 8}, {"uint4", 4},        {"int4", 4},           {"float4e2m1", 4},
    {"float8e8m0", 8},     {"uint2", 2},        {"int2", 2},           {"float6e2m3", 6},
    {"float6e3m2", 6},
}};

}  // namespace

int element_bits(DType type) { return kDescriptions[static_cast<size_t>(type)].bits; }

int64_t element_size(DType type) {
  return type == DType::kString ? int64_t{sizeof(std::string)} : (element_bits(type) + 7) / 8;
}

std::string_view to_string(DType type) { return kDescriptions[static_cast<size_t>(type)].name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (int number = 1; number < kDTypeCount; ++number) {
    if (kDescriptions[number].name == name) return static_cast<DType>(number);
  }
  return std::nullopt;
}

DType dtype_from_onnx(int64_t number) {
  SARD_REQUIRE(number > 0 && number < kDTypeCount, "{} is not an element type that Sard knows",
               number);
  return static_cast<DType>(number);
}

std::string to_string(TypeSet types) {
  std::string text;
  for (int number = 1; number < kDTypeCount; ++number) {
    if (!types.contains(static_cast<DType>(number))) continue;
    if (!text.empty()) text += ", ";
    text += kDescriptions[number].name;
  }
  return text;
}

void fail_unsupported_type(DType type) {
  fail(ErrorCode::kUnsupported, "there is no kernel for elements of type {}", type);
}

}  // namespace sard
