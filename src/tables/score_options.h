#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace sard::tables {

// Tidy text has no spaces around it, unless they are in quotes, and its accents are composed.
enum class TextRule { kCheck, kKeep, kTidy };

// What the model's encoders know, for one column of one of its inputs.
struct Categories {
  size_t port;
  size_t column;
  std::set<std::string, std::less<>> texts;
  std::set<double> numbers;
};

// Whatever is left empty or zero is worked out from the file.
struct ScoreOptions {
  std::filesystem::path data;         // "-" for standard input
  std::filesystem::path destination;  // empty for standard output
  std::vector<std::string> columns;
  std::vector<std::string> kept_columns;
  std::vector<std::string> outputs;
  std::string encoding;
  char separator = 0;
  char decimal_mark = 0;
  std::optional<int64_t> header_line;  // 0 if there is no header
  TextRule text = TextRule::kCheck;
  bool verbatim = false;  // Cells are written as they are, even if a spreadsheet would run them.
  std::vector<Categories> categories;
};

}  // namespace sard::tables
