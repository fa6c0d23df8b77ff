// The data rows of a CSV file, in bounded memory.
#pragma once

#include "tables/csv_layout.h"
#include "tables/text_source.h"

namespace sard::tables {

class CsvRows {
 public:
  CsvRows(const ModelInfo& model, const ScoreOptions& options);

  const CsvLayout& layout() const { return layout_; }
  std::optional<double> fraction() const { return source_.fraction(); }

  // The first records below the header, unchecked. Only before `next`, which invalidates them.
  std::vector<Record> sample() const;

  // Null at the end. It has a cell for every named column, and is valid until the next call.
  const Record* next();

  // What was assumed or left out so far.
  std::vector<std::string> notes() const;

 private:
  struct Skipped {
    int64_t count = 0;
    std::vector<int64_t> lines;  // the first few

    void add(int64_t line);
    void note(std::string_view what, std::vector<std::string>& notes) const;
  };

  bool read_more();
  bool next_record();
  bool repeats_header() const;
  void check_length();

  TextSource source_;
  std::string text_;
  std::string_view unread_;
  bool is_final_ = false;
  bool has_zero_byte_ = false;
  CsvLayout layout_;
  CsvParser parser_ = CsvParser(',');
  Record record_;
  size_t named_length_ = 0;  // up to the last column with a name
  size_t first_length_ = 0;  // of the first row
  int64_t title_lines_ = 0;
  int64_t total_line_ = 0;
  Skipped empty_rows_;
  Skipped blank_lines_;  // of a file of one column, where they may be empty values
  Skipped repeated_headers_;
};

}  // namespace sard::tables
