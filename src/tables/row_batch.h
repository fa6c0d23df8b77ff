// Rows of a file, gathered as a model's inputs.
#pragma once

#include "tables/cell_numbers.h"
#include "tables/csv_layout.h"

namespace sard::tables {

class RowBatch {
 public:
  // `sample` holds rows to come, which may show the decimal mark.
  RowBatch(const ModelInfo& model, const CsvLayout& layout, const ScoreOptions& options,
           std::span<const Record> sample);

  // Throws, with the line and column, on a cell that its input cannot take.
  void add(const Record& record);
  void clear();

  int64_t size() const { return std::ssize(lines_); }
  bool is_full() const;
  int64_t line(int64_t row) const { return lines_[row]; }
  std::span<const std::string> kept_cells(int64_t row) const {
    return std::span(kept_).subspan(row * layout_.kept.size(), layout_.kept.size());
  }

  // Text whose spaces or separate accents may or may not be meant.
  struct UntidyCell {
    int64_t row;
    std::string place;
    std::string text;
  };
  // The first of each row that has one.
  const std::vector<UntidyCell>& untidy_cells() const { return untidy_; }

  // The model's inputs for some rows. They borrow from the batch.
  std::vector<Value> inputs(int64_t first, int64_t count, bool tidied = false) const;

 private:
  struct Feature {
    size_t column;
    bool always_trims;
  };
  struct Input {
    const TableInput& plan;
    SardType type;
    std::vector<Feature> features;
    std::vector<std::byte> numbers;
    std::vector<std::string> texts;
    std::vector<std::optional<std::string>> tidy_texts;  // where they differ
  };

  void add_text(Input& input, const Feature& feature, const Cell& cell);
  std::string place_of(const Cell& cell, size_t column) const;

  const CsvLayout& layout_;
  size_t port_count_;
  TextRule text_rule_;
  NumberReader numbers_;
  std::vector<Input> inputs_;
  std::vector<int64_t> lines_;
  std::vector<std::string> kept_;
  std::vector<UntidyCell> untidy_;
  size_t bytes_ = 0;
};

}  // namespace sard::tables
