// Finds a file's separator and header: they are the ones under which its columns fit the model.
#pragma once

#include "tables/csv_parser.h"
#include "tables/score_options.h"
#include "tables/table_inputs.h"

namespace sard::tables {

struct CsvLayout {
  char separator = 0;
  int64_t first_line = 0;  // of the header, or else of the data
  bool has_header = false;
  std::vector<std::string> names;  // "1", "2", ... if there is no header
  std::vector<size_t> kept;
  InputPlan plan;
};

// `sample` is the start of the text, or with `is_final` all of it.
CsvLayout find_layout(const ModelInfo& model, std::string_view sample, bool is_final,
                      const ScoreOptions& options);

// The sample's first records that are not blank, up to any that cannot be read.
std::vector<Record> sample_records(std::string_view sample, bool is_final, char separator,
                                   size_t most);

}  // namespace sard::tables
