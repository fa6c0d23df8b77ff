// Splits text into records and cells.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tables/cell_text.h"

namespace sard::tables {

struct Cell {
  std::string_view raw;  // without its quotes, but with inner ones still doubled
  int64_t line;
  bool quoted;

  std::string text() const;
};

struct Record {
  std::vector<Cell> cells;

  int64_t line() const { return cells.front().line; }
  // Nothing but separators and spaces. A lone "" is one empty value.
  bool is_blank() const;
  std::vector<std::string> texts() const;
};

// A position in a file's text.
class CsvParser {
 public:
  explicit CsvParser(char separator) : separator_(separator) {}

  // Reads the record at the start of `text` and removes it. Returns false, and changes neither, if
  // the record is not complete. `is_final` says that no more text follows. Throws on bad quotes.
  bool next(std::string_view& text, bool is_final, Record& record);

  // Where the text ran out, after `next` has returned false.
  const std::string& stop() const { return stop_; }

 private:
  bool ends_cell(char byte) const { return byte == separator_ || byte == '\n' || byte == '\r'; }

  char separator_;
  int64_t line_ = 1;
  std::string stop_;
};

// "line 3, column 2", from a column's index.
std::string place(int64_t line, size_t column);

}  // namespace sard::tables
