#include <utf8proc.h>

#include <algorithm>
#include <string>

#include "base/charges.h"
#include "registry/operator.h"

namespace sard::ops::string_normalizer_op {

enum class CaseChange { kNone, kLower, kUpper };

constexpr int32_t kSharpS = 0xDF;
constexpr int32_t kDottedCapitalI = 0x130;
constexpr int32_t kCapitalSigma = 0x3A3;
constexpr int32_t kFinalSigma = 0x3C2;

// Removes the first character from the text.
int32_t take_character(std::string_view& text) {
  int32_t character = 0;
  const auto bytes =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &character);
  SARD_REQUIRE(bytes > 0, "a string is not valid UTF-8");
  text.remove_prefix(bytes);
  return character;
}

bool is_cased(int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

// Marks and punctuation that do not end a word.
bool is_case_ignorable(int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
         category == UTF8PROC_CATEGORY_SK ||
         std::u32string_view(U"'.:\u00B7\u0387\u2018\u2019").find(character) != std::string::npos;
}

bool continues_word(std::string_view rest) {
  while (!rest.empty()) {
    const int32_t character = take_character(rest);
    if (!is_case_ignorable(character)) return is_cased(character);
  }
  return false;
}

// Lower case follows Unicode's default rules, as Python's does: vocabularies were built with them.
std::string change_unicode_case(std::string_view text, CaseChange change) {
  std::string result;
  result.reserve(text.size());
  bool in_word = false;
  while (!text.empty()) {
    const int32_t original = take_character(text);
    int32_t changed = original;
    if (change == CaseChange::kUpper) {
      if (original != kSharpS) changed = utf8proc_toupper(original);
    } else {
      const bool final_sigma = original == kCapitalSigma && in_word && !continues_word(text);
      changed = final_sigma ? kFinalSigma : utf8proc_tolower(original);
      if (!is_case_ignorable(original)) in_word = is_cased(original);
    }
    uint8_t bytes[4];
    result.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(changed, bytes));
    if (change == CaseChange::kLower && original == kDottedCapitalI) result += "\u0307";
  }
  return result;
}

std::string change_case(const std::string& text, CaseChange change) {
  if (change == CaseChange::kNone) return text;
  uint8_t all_bits = 0;
  for (const char byte : text) all_bits |= byte;
  if (all_bits >= 0x80) return change_unicode_case(text, change);
  std::string result = text;
  const uint8_t first = change == CaseChange::kLower ? 'A' : 'a';
  for (char& byte : result) {
    byte = static_cast<char>(byte ^ (static_cast<uint8_t>(byte - first) < 26 ? 0x20 : 0));
  }
  return result;
}

// The `locale` attribute has no effect, so that a model gives the same result on every machine.
class StringNormalizer final : public Operator {
 public:
  explicit StringNormalizer(const NodeInfo& node)
      : change_(node.attributes.get_choice<CaseChange>("case_change_action",
                                                       {"NONE", "LOWER", "UPPER"})),
        comparison_(node.attributes.get_flag("is_case_sensitive") ? CaseChange::kNone
                                                                  : CaseChange::kLower),
        stopwords_(node.attributes.get_strings("stopwords")) {
    for (std::string& word : stopwords_) word = change_case(word, comparison_);
    std::ranges::sort(stopwords_);
  }

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    require_one_row(shape);
    if (!stopwords_.empty()) shape.back() = Dim();
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    require_one_row(to_dims(input.shape()));
    Tensor output(DType::kString, input.shape());
    int64_t kept = 0;
    for (const std::string& text : input.elements<std::string>()) {
      if (!stopwords_.empty() &&
          std::ranges::binary_search(stopwords_, change_case(text, comparison_))) {
        continue;
      }
      charge_text(text.size());
      output.data<std::string>()[kept++] = change_case(text, change_);
    }
    Shape shape = input.shape();
    // One empty string stands for a row of which all was dropped.
    if (kept < input.size()) shape.back() = std::max<int64_t>(kept, 1);
    context.set_output(0, output.part(0, shape));
  }

 private:
  static void require_one_row(const Dims& shape) {
    SARD_REQUIRE(shape.rank() == 1 || (shape.rank() == 2 && shape[0].may_be(1)),
                 "X must have shape [C] or [1, C], but has {}", shape);
  }

  CaseChange change_;
  CaseChange comparison_;
  Strings stopwords_;
};

SARD_OPERATORS({.name = "StringNormalizer",
                .since = 10,
                .signature = "X:string -> Y:string",
                .attributes = "case_change_action:string, is_case_sensitive:int, locale:string, "
                              "stopwords:strings",
                .traits = kDynamicOutputs,
                .create = make<StringNormalizer>})

}  // namespace sard::ops::string_normalizer_op
