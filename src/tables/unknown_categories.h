// Counts the cells that a model's encoders do not know, and so score like a missing value.
#pragma once

#include <map>

#include "tables/csv_layout.h"

namespace sard::tables {

class UnknownCategories {
 public:
  UnknownCategories(const CsvLayout& layout, std::span<const Categories> known);

  // The model's inputs for some rows.
  void count(const std::vector<Value>& inputs);
  void add_notes(std::vector<std::string>& notes) const;

 private:
  struct Column {
    const Categories* known;
    size_t width;  // of the input's rows
    std::string name;
    int64_t total = 0;
    std::map<std::string, int64_t, std::less<>> counts;  // of the first to appear

    void add(std::string_view category);
  };

  std::vector<Column> columns_;
};

}  // namespace sard::tables
