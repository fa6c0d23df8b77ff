#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "base/charges.h"
#include "registry/operator.h"

namespace sard::ops::string_split_op {

// The bytes of the white-space character that the text starts with; 0 if it starts with another.
size_t leading_space(std::string_view text) {
  const auto first = static_cast<unsigned char>(text.front());
  if (first < 0xC2) return first == ' ' || (first >= '\t' && first <= '\r') ? 1 : 0;
  static constexpr std::string_view kWideSpaces[] = {
      "\u0085", "\u00A0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003",
      "\u2004", "\u2005", "\u2006", "\u2007", "\u2008", "\u2009", "\u200A",
      "\u2028", "\u2029", "\u202F", "\u205F", "\u3000"};
  for (const std::string_view space : kWideSpaces) {
    if (text.starts_with(space)) return space.size();
  }
  return 0;
}

class StringSplit final : public Operator {
 public:
  explicit StringSplit(const NodeInfo& node)
      : delimiter_(node.attributes.get_string("delimiter", "")),
        max_splits_(node.attributes.get_int("maxsplit", -1)),
        borders_(std::ssize(delimiter_), 0) {
    for (int64_t at = 1; at < borders_.size(); ++at)
      borders_[at] = extend(borders_[at - 1], delimiter_[at]);
  }

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    context.set_shape(1, shape);
    shape.push_back(Dim());
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    const std::span<const std::string> texts = input.elements<std::string>();
    Tensor counts(DType::kInt64, input.shape());
    int64_t width = 0;
    for (size_t index = 0; index < texts.size(); ++index) {
      counts.data<int64_t>()[index] = split(texts[index], nullptr);
      width = std::max(width, counts.data<int64_t>()[index]);
    }
    Shape shape = input.shape();
    shape.push_back(width);
    Tensor parts(DType::kString, shape);
    for (size_t index = 0; index < texts.size(); ++index) {
      charge_text(texts[index].size());
      split(texts[index], parts.data<std::string>() + index * width);
    }
    context.set_output(0, parts);
    context.set_output(1, counts);
  }

 private:
  // Counts the parts, and stores them unless `parts` is null.
  int64_t split(std::string_view text, std::string* parts) const {
    for (int64_t count = 0;; ++count) {
      if (delimiter_.empty()) {
        while (!text.empty() && leading_space(text) > 0) text.remove_prefix(leading_space(text));
        if (text.empty()) return count;
      }
      const size_t end = count == max_splits_ ? std::string_view::npos : find_separator(text);
      if (parts != nullptr) parts[count] = text.substr(0, end);
      if (end == std::string_view::npos) return count + 1;
      text.remove_prefix(end + delimiter_.size());
    }
  }

  size_t find_separator(std::string_view text) const {
    if (!delimiter_.empty()) {
      // Knuth, Morris and Pratt: unlike `find`, it takes linear time for any delimiter.
      for (size_t at = 0, matched = 0; at < text.size(); ++at) {
        matched = extend(matched, text[at]);
        if (matched == delimiter_.size()) return at + 1 - matched;
      }
      return std::string_view::npos;
    }
    for (size_t at = 0; at < text.size(); ++at) {
      if (leading_space(text.substr(at)) > 0) return at;
    }
    return std::string_view::npos;
  }

  size_t extend(size_t matched, char next) const {
    while (matched > 0 && delimiter_[matched] != next) matched = borders_[matched - 1];
    return matched + (delimiter_[matched] == next ? 1 : 0);
  }

  std::string delimiter_;
  int64_t max_splits_;     // negative for no limit
  Array<size_t> borders_;  // of each prefix of the delimiter: the longest that also ends it
};

SARD_OPERATORS({.name = "StringSplit",
                .since = 20,
                .signature = "X:string -> Y:string, Z:int64",
                .attributes = "delimiter:string, maxsplit:int",
                .traits = kDynamicOutputs,
                .create = make<StringSplit>})

}  // namespace sard::ops::string_split_op
