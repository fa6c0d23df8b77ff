// Element types.
#pragma once

#include <complex>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace sard {

// Numbered as in ONNX. In memory, an element narrower than a byte takes the low bits of a byte of
// its own, as in ml_dtypes: readers ignore the high bits, and writers clear them.
enum class DType : uint8_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBfloat16 = 16,
  kFloat8E4M3Fn = 17,
  kFloat8E4M3Fnuz = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2Fnuz = 20,
  kUint4 = 21,
  kInt4 = 22,
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUint2 = 25,
  kInt2 = 26,
  kFloat6E2M3 = 27,
  kFloat6E3M2 = 28,
};

inline constexpr int kDTypeCount = 29;

int64_t element_size(DType type);        // bytes in memory
int element_bits(DType type);            // bits in a file; 0 for strings
std::string_view to_string(DType type);  // ONNX's spelling: "float", "double", "int64"
std::optional<DType> dtype_named(std::string_view name);
DType dtype_from_onnx(int64_t number);  // Throws on an undefined or unknown number.

class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(DType type) : bits_(uint64_t{1} << static_cast<int>(type)) {}

  constexpr bool contains(DType type) const { return (bits_ & TypeSet(type).bits_) != 0; }
  constexpr uint64_t bits() const { return bits_; }
  static constexpr TypeSet from_bits(uint64_t bits) {
    TypeSet set;
    set.bits_ = bits;
    return set;
  }

 private:
  uint64_t bits_ = 0;
};

constexpr TypeSet operator|(TypeSet left, TypeSet right) {
  return TypeSet::from_bits(left.bits() | right.bits());
}
constexpr TypeSet operator|(DType left, DType right) { return TypeSet(left) | TypeSet(right); }
constexpr TypeSet operator-(TypeSet left, TypeSet right) {
  return TypeSet::from_bits(left.bits() & ~right.bits());
}

std::string to_string(TypeSet types);

inline constexpr TypeSet kHalfTypes = DType::kFloat16 | DType::kBfloat16;
inline constexpr TypeSet kFloatTypes = kHalfTypes | DType::kFloat32 | DType::kFloat64;
inline constexpr TypeSet kSignedTypes =
    DType::kInt8 | DType::kInt16 | DType::kInt32 | DType::kInt64;
inline constexpr TypeSet kUnsignedTypes =
    DType::kUint8 | DType::kUint16 | DType::kUint32 | DType::kUint64;
inline constexpr TypeSet kIntegerTypes = kSignedTypes | kUnsignedTypes;
inline constexpr TypeSet kNumberTypes = kFloatTypes | kIntegerTypes;
inline constexpr TypeSet kIndexTypes = DType::kInt32 | DType::kInt64;
inline constexpr TypeSet kComplexTypes = DType::kComplex64 | DType::kComplex128;
inline constexpr TypeSet kFloat8Types =
    DType::kFloat8E4M3Fn | DType::kFloat8E4M3Fnuz | DType::kFloat8E5M2 | DType::kFloat8E5M2Fnuz;
inline constexpr TypeSet kAllTypes = TypeSet::from_bits((uint64_t{1} << kDTypeCount) - 2);

// The element type of a C++ type.
template <class T>
inline constexpr DType kDTypeOf = DType::kUndefined;
template <>
inline constexpr DType kDTypeOf<float> = DType::kFloat32;
template <>
inline constexpr DType kDTypeOf<double> = DType::kFloat64;
template <>
inline constexpr DType kDTypeOf<int8_t> = DType::kInt8;
template <>
inline constexpr DType kDTypeOf<int16_t> = DType::kInt16;
template <>
inline constexpr DType kDTypeOf<int32_t> = DType::kInt32;
template <>
inline constexpr DType kDTypeOf<int64_t> = DType::kInt64;
template <>
inline constexpr DType kDTypeOf<uint8_t> = DType::kUint8;
template <>
inline constexpr DType kDTypeOf<uint16_t> = DType::kUint16;
template <>
inline constexpr DType kDTypeOf<uint32_t> = DType::kUint32;
template <>
inline constexpr DType kDTypeOf<uint64_t> = DType::kUint64;
template <>
inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <>
inline constexpr DType kDTypeOf<std::string> = DType::kString;
template <>
inline constexpr DType kDTypeOf<std::complex<float>> = DType::kComplex64;
template <>
inline constexpr DType kDTypeOf<std::complex<double>> = DType::kComplex128;

[[noreturn]] void fail_unsupported_type(DType type);

// Calls the template lambda with the listed type that matches:
//   dispatch<float, double>(x.type(), [&]<class T>() { ... });
template <class First, class... Rest, class Visitor>
decltype(auto) dispatch(DType type, const Visitor& visitor) {
  if (type == kDTypeOf<First>) return visitor.template operator()<First>();
  if constexpr (sizeof...(Rest) > 0) {
    return dispatch<Rest...>(type, visitor);
  } else {
    fail_unsupported_type(type);
  }
}

}  // namespace sard

SARD_FORMAT_WITH_TO_STRING(sard::DType);
SARD_FORMAT_WITH_TO_STRING(sard::TypeSet);
