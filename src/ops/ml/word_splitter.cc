#include "ops/ml/word_splitter.h"

#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>

#include "base/run_limits.h"

namespace sard::ops {
namespace {

// Each is a level of recursion.
constexpr size_t kMostSeparators = 1000;

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

size_t next_character(std::string_view text, size_t at) {
  for (++at; at < text.size() && !starts_character(text[at]);) ++at;
  return at;
}

void require_utf8(std::string_view text) {
  uint8_t all_bits = 0;
  for (const char byte : text) all_bits |= byte;
  while (all_bits >= 0x80 && !text.empty()) {
    int32_t character = 0;
    const auto bytes = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                        std::ssize(text), &character);
    SARD_REQUIRE(bytes > 0, "a string is not valid UTF-8");
    text.remove_prefix(bytes);
  }
}

// The first match from `start` on, as a position and a length.
std::optional<std::pair<size_t, size_t>> search(const RE2& pattern, std::string_view text,
                                                size_t start) {
  check_run_limits();  // Each search may read the rest of the text.
  re2::StringPiece match;
  if (start >= text.size() ||
      !pattern.Match({text.data(), text.size()}, start, text.size(), RE2::UNANCHORED, &match, 1)) {
    return std::nullopt;
  }
  return std::pair<size_t, size_t>(match.data() - text.data(), match.size());
}

// The least length of a match, if the expression matches whole runs of some ASCII characters.
int64_t least_run(std::string_view expression) {
  if (expression == R"(\w+)" || expression == R"(\b\w+\b)") return 1;
  if (expression == R"(\w\w+)" || expression == R"(\b\w\w+\b)") return 2;
  if (!expression.starts_with('[') || !expression.ends_with("]+")) return 0;
  const auto is_plain = [](char byte) {
    return byte >= ' ' && byte <= '~' && std::string_view("[]^\\").find(byte) == std::string::npos;
  };
  return std::ranges::all_of(expression.substr(1, expression.size() - 3), is_plain) ? 1 : 0;
}

}  // namespace

WordSplitter::WordSplitter(const Attributes& attributes)
    : least_length_(attributes.get_int("mincharnum")) {
  SARD_REQUIRE(least_length_ > 0, "mincharnum is {}, but must be positive", least_length_);
  const Strings& separators = attributes.get_strings("separators");
  const std::string expression(attributes.get_string("tokenexp", ""));
  SARD_REQUIRE(!separators.empty() || !expression.empty(),
               "attribute separators or tokenexp is required");
  SARD_REQUIRE(separators.size() <= kMostSeparators, ErrorCode::kUnsupported,
               "there are {} separators, but at most {} are supported", separators.size(),
               kMostSeparators);
  if (separators.empty() ? expression == "." : separators == Strings{""}) {
    SARD_REQUIRE(least_length_ == 1, "mincharnum is {}, but single characters need 1",
                 least_length_);
  } else if (separators.empty()) {
    use_expression(expression);
  } else {
    rule_ = Rule::kSeparators;
    for (const std::string& separator : separators) add_pattern(separator);
  }
}

void WordSplitter::use_expression(const std::string& expression) {
  add_pattern(expression);
  const int64_t least = least_run(expression);
  rule_ = least > 0 ? Rule::kByteRuns : Rule::kMatches;
  least_length_ = std::max(least_length_, least);
  for (int byte = 0; byte < 0x80 && least > 0; ++byte) {
    is_word_byte_[byte] = RE2::FullMatch(std::string(2, static_cast<char>(byte)), *patterns_[0]);
  }
}

void WordSplitter::add_pattern(const std::string& pattern) {
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(true);
  charge_.add(options.max_mem());
  const RE2& added = *patterns_.emplace_back(std::make_unique<RE2>(pattern, options));
  SARD_REQUIRE(added.ok(), "'{}' is not valid RE2 syntax: {}", pattern, added.error());
}

bool WordSplitter::is_long_enough(std::string_view word) const {
  return std::ranges::count_if(word, starts_character) >= least_length_;
}

void WordSplitter::split(std::string_view text, Visit visit) const {
  require_utf8(text);
  switch (rule_) {
    case Rule::kByteRuns: return split_byte_runs(text, visit);
    case Rule::kMatches: return split_matches(text, visit);
    case Rule::kSeparators: return split_at(0, text, visit);
    case Rule::kCharacters:
      for (size_t at = 0; at < text.size(); at = next_character(text, at)) {
        visit(text.substr(at, next_character(text, at) - at));
      }
  }
}

void WordSplitter::split_byte_runs(std::string_view text, Visit visit) const {
  const char* end = text.data() + text.size();
  const auto is_word = [&](char byte) { return is_word_byte_[static_cast<uint8_t>(byte)]; };
  for (const char* at = text.data(); at != end;) {
    while (at != end && !is_word(*at)) ++at;
    const char* start = at;
    while (at != end && is_word(*at)) ++at;
    if (at - start >= least_length_) visit({start, at});
  }
}

void WordSplitter::split_matches(std::string_view text, Visit visit) const {
  for (size_t start = 0; const auto match = search(*patterns_[0], text, start);) {
    const std::string_view word = text.substr(match->first, match->second);
    const bool kept = is_long_enough(word);
    if (kept) visit(word);
    start = kept ? match->first + match->second : next_character(text, match->first);
  }
}

// Each separator cuts the pieces that the one before it left.
void WordSplitter::split_at(size_t separator, std::string_view text, Visit visit) const {
  if (!is_long_enough(text)) return;
  if (separator == patterns_.size()) return visit(text);
  size_t start = 0;
  while (const auto match = search(*patterns_[separator], text, start)) {
    split_at(separator + 1, text.substr(start, match->first - start), visit);
    start = match->second > 0 ? match->first + match->second : next_character(text, match->first);
  }
  if (start < text.size()) split_at(separator + 1, text.substr(start), visit);
}

}  // namespace sard::ops
