// Tokenizer's rule for finding the words of a text.
#pragma once

#include <re2/re2.h>

#include <array>
#include <memory>
#include <string_view>
#include <vector>

#include "base/charges.h"
#include "base/function_ref.h"
#include "ir/attributes.h"

namespace sard::ops {

class WordSplitter {
 public:
  using Visit = FunctionRef<void(std::string_view word)>;

  // Takes the attributes tokenexp or separators, and mincharnum.
  explicit WordSplitter(const Attributes& attributes);

  // Visits the words in order. Each is a part of `text`, and is not empty.
  void split(std::string_view text, Visit visit) const;

 private:
  enum class Rule { kCharacters, kByteRuns, kMatches, kSeparators };

  void use_expression(const std::string& expression);
  void add_pattern(const std::string& pattern);
  bool is_long_enough(std::string_view word) const;
  void split_byte_runs(std::string_view text, Visit visit) const;
  void split_matches(std::string_view text, Visit visit) const;
  void split_at(size_t separator, std::string_view text, Visit visit) const;

  Rule rule_ = Rule::kCharacters;
  int64_t least_length_;
  std::vector<std::unique_ptr<RE2>> patterns_;
  MemoryCharge charge_;  // for the most that RE2 takes
  std::array<bool, 256> is_word_byte_{};
};

}  // namespace sard::ops
