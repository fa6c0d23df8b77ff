#include "tables/cell_numbers.h"

#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "tables/cell_text.h"
#include "tables/element_types.h"
#include "tables/messages.h"

namespace sard::tables {
namespace {

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

void take_sign(std::string_view& text, std::string& plain) {
  if (take_prefix(text, "-") || take_prefix(text, "\u2212")) {
    plain += '-';
  } else {
    take_prefix(text, "+");
  }
}

// The groups of three digits after the first group, all behind the same separator.
void take_groups(std::string_view& text, char mark, std::string& plain) {
  for (const std::string_view separator : {mark == '.' ? "," : ".", " ", "\u00A0", "\u202F", "'"}) {
    if (!text.starts_with(separator)) continue;
    for (std::string_view rest = text; take_prefix(rest, separator); text = rest) {
      const std::string_view group = take_digits(rest);
      if (group.size() != 3) break;
      plain += group;
    }
    return;
  }
}

// Whether the text is a number that has this decimal mark; `plain` then spells it plainly.
bool respell(std::string_view text, char mark, std::string& plain) {
  plain.clear();
  take_sign(text, plain);
  if (equals_any_case(text, "inf") || equals_any_case(text, "infinity")) {
    plain += "inf";
    return true;
  }
  const std::string_view whole = take_digits(text);
  plain += whole;
  if (!whole.empty() && whole.size() <= 3 && whole[0] != '0') take_groups(text, mark, plain);
  const std::string_view fraction = take_prefix(text, {&mark, 1}) ? take_digits(text) : "";
  if (whole.empty() && fraction.empty()) return false;
  if (!fraction.empty()) (plain += '.') += fraction;
  if (take_prefix(text, "e") || take_prefix(text, "E")) {
    take_sign(text, plain += 'e');
    const std::string_view exponent = take_digits(text);
    if (exponent.empty()) return false;
    plain += exponent;
  }
  return text.empty();
}

template <class T>
bool parse(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

bool is_missing(std::string_view cell) {
  cell = trimmed(cell);
  constexpr std::string_view kWords[] = {"", "NA", "N/A", "NaN", "null", "None", "#N/A", "<NA>"};
  return std::ranges::any_of(kWords, [&](auto word) { return equals_any_case(cell, word); });
}

std::optional<bool> truth_value(std::string_view cell) {
  if (equals_any_case(cell, "true")) return true;
  if (equals_any_case(cell, "false")) return false;
  return std::nullopt;
}

bool looks_numeric(std::string_view cell) {
  std::string plain;
  return respell(trimmed(cell), '.', plain) || respell(trimmed(cell), ',', plain);
}

bool is_readable_number_type(SardType type) {
  return visit_number_type(type, []<class T>() {});
}

void NumberReader::observe(std::string_view cell) {
  if (mark_ != 0) return;
  const bool with_point = respell(trimmed(cell), '.', plain_);
  const bool with_comma = respell(trimmed(cell), ',', plain_);
  if (with_point != with_comma) mark_ = with_point ? '.' : ',';
}

std::string_view NumberReader::plain_form(std::string_view cell) {
  observe(cell);
  if (mark_ == 0 && cell.find_first_of(".,") != std::string_view::npos && looks_numeric(cell)) {
    if (!prefers_point_ || cell.find(',') != std::string_view::npos) {
      refuse(
          "{} could have a decimal mark or a thousands separator; "
          "say which with --decimal point or --decimal comma",
          quote(cell));
    }
    mark_ = '.';
  }
  if (respell(cell, mark_ == 0 ? '.' : mark_, plain_)) return plain_;
  if (const std::optional<bool> truth = truth_value(cell)) return *truth ? "1" : "0";
  if (looks_numeric(cell)) {
    refuse("{} does not fit the file's decimal {}", quote(cell), mark_ == '.' ? "point" : "comma");
  }
  refuse("{} is not a number", quote(cell));
}

double NumberReader::read_real(std::string_view cell) {
  double number = 0;
  if (mark_ == '.' && parse(cell, number) && std::isfinite(number)) return number;
  if (is_missing(cell)) return std::numeric_limits<double>::quiet_NaN();
  if (!parse(plain_form(cell), number)) refuse("{} is out of range", quote(cell));
  return number;
}

template <class T>
T NumberReader::read_integer(std::string_view cell) {
  T number = 0;
  if (parse(cell, number)) return number;
  if (is_missing(cell)) refuse("the value is missing, but the model takes integers here");
  std::string_view plain = plain_form(cell);
  if (const size_t point = plain.find('.');
      point != plain.npos && plain.find_first_not_of('0', point + 1) == plain.npos) {
    plain = plain.substr(0, point);
  }
  if (parse(plain, number)) return number;
  // With an exponent. Spreadsheets write large integers so, and drop their last digits.
  double real = 0;
  if (!parse(plain, real) || real != std::trunc(real) || std::abs(real) >= 1e11 ||
      !std::in_range<T>(static_cast<int64_t>(real))) {
    refuse("{} is not exactly a value of the input's type, {}", quote(cell),
           sard_type_name(kTypeOf<T>));
  }
  return static_cast<T>(real);
}

void NumberReader::read(std::string_view cell, SardType type, std::byte* element) {
  cell = trimmed(cell);
  visit_number_type(type, [&]<class T>() {
    T number{};
    if constexpr (std::is_floating_point_v<T>) {
      const double real = read_real(cell);
      number = static_cast<T>(real);
      if (std::isinf(number) && !std::isinf(real))
        refuse("{} is too large for a float", quote(cell));
    } else if constexpr (std::is_same_v<T, bool>) {
      const double real = read_real(cell);
      if (real != 0 && real != 1) refuse("{} is neither true nor false", quote(cell));
      number = real == 1;
    } else {
      number = read_integer<T>(cell);
    }
    std::memcpy(element, &number, sizeof(T));
  });
}

}  // namespace sard::tables
