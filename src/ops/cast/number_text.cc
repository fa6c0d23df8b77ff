#include "ops/cast/number_text.h"

#include <charconv>
#ifdef __EMSCRIPTEN__
#include <fast_float/fast_float.h>
#endif
#include <cmath>
#include <limits>

#include "base/charges.h"
#include "tensor/narrow_floats.h"

namespace sard::ops {
namespace {

template <class T>
std::string number_text(T number) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(number)) return "NaN";
    if (std::isinf(number)) return number > 0 ? "INF" : "-INF";
  }
  std::string text = fmt::to_string(number);
  charge_text(text.size());
  return text;
}

// Without the spaces and the plus sign that from_chars refuses.
std::string_view bare_number(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  text.remove_suffix(text.size() - (text.find_last_not_of(kSpaces) + 1));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return text;
}

template <class T>
auto parse(std::string_view text, T& number) {
#ifdef __EMSCRIPTEN__  // Its standard library parses only integers.
  if constexpr (std::is_floating_point_v<T>)
    return fast_float::from_chars(text.data(), text.data() + text.size(), number);
  else
#endif
    return std::from_chars(text.data(), text.data() + text.size(), number);
}

template <class T>
bool parse_whole(std::string_view text, T& number) {
  const char* end = text.data() + text.size();
  const auto result = parse(text, number);
  return result.ec == std::errc() && result.ptr == end;
}

// For a number that is too large or too small for a double, which from_chars does not tell apart.
double beyond_doubles(std::string_view text) {
  const size_t mark = std::min(text.find_first_of("eE"), text.size());
  const auto point = static_cast<double>(std::min(text.find('.'), mark));
  double scale = point - static_cast<double>(text.find_first_of("123456789"));
  if (mark < text.size()) {
    const std::string_view digits = bare_number(text.substr(mark + 1));
    double exponent = digits.starts_with('-') ? -1e300 : 1e300;  // stays if it has too many digits
    parse_whole(digits, exponent);
    scale += exponent;
  }
  const double magnitude = scale > 0 ? std::numeric_limits<double>::infinity() : 0;
  return text.starts_with('-') ? -magnitude : magnitude;
}

double parse_double(std::string_view text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto result = parse(text, number);
  SARD_REQUIRE(result.ec != std::errc::invalid_argument && result.ptr == end,
               "'{}' is not a number", text.substr(0, 80));
  return result.ec == std::errc() ? number : beyond_doubles(text);
}

bool is_float(DType type) { return (kFloatTypes | kNarrowFloatTypes).contains(type); }

}  // namespace

void numbers_to_text(const Tensor& numbers, Tensor& text) {
  DType type = numbers.type();
  if (type != DType::kFloat64 && type != DType::kUint64) {
    type = is_float(type) ? DType::kFloat32 : DType::kInt64;
  }
  const Tensor wide = converted(numbers, type);
  dispatch<float, double, int64_t, uint64_t>(type, [&]<class T>() {
    std::transform(wide.data<T>(), wide.data<T>() + wide.size(), text.data<std::string>(),
                   number_text<T>);
  });
}

void text_to_numbers(const Tensor& text, Tensor& numbers, const ConvertOptions& options) {
  const DType type = numbers.type();
  const bool integers = !is_float(type);
  std::byte* output = numbers.bytes();
  for (const std::string& element : text.elements<std::string>()) {
    const std::string_view bare = bare_number(element);
    // Read as a double, a long integer would lose digits.
    if (int64_t whole = 0; integers && parse_whole(bare, whole)) {
      convert_elements(DType::kInt64, &whole, type, output, 1);
    } else if (uint64_t large = 0; integers && parse_whole(bare, large)) {
      convert_elements(DType::kUint64, &large, type, output, 1);
    } else {
      const double number = parse_double(bare);
      convert_elements(DType::kFloat64, &number, type, output, 1, options);
    }
    output += element_size(type);
  }
}

}  // namespace sard::ops
