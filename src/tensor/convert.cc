#include "tensor/convert.h"

#include <algorithm>
#include <array>
#include <bit>

#include "tensor/narrow_floats.h"

namespace sard {
namespace {

constexpr TypeSet kSignedNarrowTypes = DType::kInt4 | DType::kInt2;
constexpr TypeSet kNarrowIntegerTypes = kSignedNarrowTypes | DType::kUint4 | DType::kUint2;
constexpr int64_t kConversionTile = 512;

template <class Visitor>
void dispatch_native(DType type, const Visitor& visitor) {
  dispatch<float, int64_t, int32_t, bool, uint8_t, int8_t, double, int16_t, uint16_t, uint32_t,
           uint64_t>(type, visitor);
}

template <class From, class To>
void convert_run(const From* input, To* output, int64_t count) {
  if constexpr (std::is_same_v<From, bool>) {
    // A caller's bool may hold any byte.
    const auto* bytes = reinterpret_cast<const uint8_t*>(input);
    std::transform(bytes, bytes + count, output,
                   [](uint8_t x) { return static_cast<To>(std::min<uint8_t>(x, 1)); });
    return;
  }
  if constexpr (std::is_same_v<From, float> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool> && !std::is_same_v<To, uint64_t>) {
    // Without branches, this vectorizes. It is right unless a float is outside int32's range.
    int32_t inside = -1;
    for (int64_t index = 0; index < count; ++index) {
      const int32_t mask = std::abs(input[index]) < 0x1p31F ? -1 : 0;
      const auto x = std::bit_cast<float>(std::bit_cast<int32_t>(input[index]) & mask);
      output[index] = static_cast<To>(static_cast<int32_t>(x));
      inside &= mask;
    }
    if (inside != 0) return;
  }
  std::transform(input, input + count, output, [](From x) { return convert_number<To>(x); });
}

void convert_native(DType from, const void* input, DType to, void* output, int64_t count) {
  dispatch_native(from, [&]<class From>() {
    dispatch_native(to, [&]<class To>() {
      convert_run(static_cast<const From*>(input), static_cast<To*>(output), count);
    });
  });
}

void widen_integers(DType from, const uint8_t* input, int8_t* output, int64_t count) {
  const auto mask = static_cast<uint8_t>((1 << element_bits(from)) - 1);
  const auto sign = static_cast<uint8_t>(kSignedNarrowTypes.contains(from) ? (mask + 1) / 2 : 0);
  std::transform(input, input + count, output,
                 [=](uint8_t code) { return static_cast<int8_t>(((code & mask) ^ sign) - sign); });
}

// From a type that C++ has, to any type. A float that a 4- or 2-bit integer cannot hold becomes 0:
// the standard leaves that open, but its test cases expect what ml_dtypes does.
void convert_from_native(DType from, const void* input, DType to, void* output, int64_t count,
                         const ConvertOptions& options) {
  if (kNarrowIntegerTypes.contains(to)) {
    auto* codes = static_cast<uint8_t*>(output);
    const auto mask = static_cast<uint8_t>((1 << element_bits(to)) - 1);
    if (kFloatTypes.contains(from)) {
      std::array<int32_t, kConversionTile> wholes;
      convert_native(from, input, DType::kInt32, wholes.data(), count);
      const int32_t low = kSignedNarrowTypes.contains(to) ? -(mask + 1) / 2 : 0;
      std::transform(wholes.begin(), wholes.begin() + count, codes, [=](int32_t x) {
        return static_cast<uint8_t>(x >= low && x <= low + mask ? x : 0);
      });
    } else {
      convert_native(from, input, DType::kUint8, codes, count);
    }
    std::for_each_n(codes, count, [=](uint8_t& code) { code &= mask; });
  } else if (!kNarrowFloatTypes.contains(to)) {
    convert_native(from, input, to, output, count);
  } else if (from == DType::kFloat32) {
    narrow_floats(static_cast<const float*>(input), to, output, count, options);
  } else {
    std::array<double, kConversionTile> doubles;
    std::array<float, kConversionTile> floats;
    convert_native(from, input, DType::kFloat64, doubles.data(), count);
    std::transform(doubles.begin(), doubles.begin() + count, floats.begin(), round_to_odd);
    narrow_floats(floats.data(), to, output, count, options);
  }
}

void convert_tile(DType from, const void* input, DType to, void* output, int64_t count,
                  const ConvertOptions& options) {
  if (kNarrowFloatTypes.contains(from)) {
    std::array<float, kConversionTile> floats;
    widen_floats(from, input, floats.data(), count);
    convert_from_native(DType::kFloat32, floats.data(), to, output, count, options);
  } else if (kNarrowIntegerTypes.contains(from)) {
    std::array<int8_t, kConversionTile> integers;
    widen_integers(from, static_cast<const uint8_t*>(input), integers.data(), count);
    convert_from_native(DType::kInt8, integers.data(), to, output, count, options);
  } else {
    convert_from_native(from, input, to, output, count, options);
  }
}

}  // namespace

void convert_elements(DType from, const void* input, DType to, void* output, int64_t count,
                      const ConvertOptions& options) {
  if (from == to) return copy_elements(from, input, output, count);
  if (to == DType::kFloat32 && kNarrowFloatTypes.contains(from)) {
    return widen_floats(from, input, static_cast<float*>(output), count);
  }
  if (from == DType::kFloat32 && kNarrowFloatTypes.contains(to)) {
    return narrow_floats(static_cast<const float*>(input), to, output, count, options);
  }
  const int64_t input_size = element_size(from);
  const int64_t output_size = element_size(to);
  for (int64_t first = 0; first < count; first += kConversionTile) {
    convert_tile(from, static_cast<const std::byte*>(input) + first * input_size, to,
                 static_cast<std::byte*>(output) + first * output_size,
                 std::min(kConversionTile, count - first), options);
  }
}

Tensor converted(const Tensor& tensor, DType type, const ConvertOptions& options) {
  if (tensor.type() == type) return tensor;
  Tensor result(type, tensor.shape());
  convert_elements(tensor.type(), tensor.bytes(), type, result.bytes(), tensor.size(), options);
  return result;
}

double to_double(const Tensor& scalar, std::string_view what) {
  SARD_REQUIRE(scalar.size() == 1, "{} must have one element, but has shape {}", what,
               scalar.shape());
  double value = 0;
  convert_elements(scalar.type(), scalar.bytes(), DType::kFloat64, &value, 1);
  return value;
}

}  // namespace sard
