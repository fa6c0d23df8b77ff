#include "tables/csv_layout.h"

#include "tables/cell_numbers.h"
#include "tables/column_names.h"
#include "tables/messages.h"

namespace sard::tables {
namespace {

// Titles and notes may take this many records above the header.
constexpr size_t kMostPreamble = 50;

// Thrown for a record that fits the model, but could be names as well as data.
struct Unclear {
  std::string message;
};

class LayoutSearch {
 public:
  LayoutSearch(const ModelInfo& model, const ScoreOptions& options)
      : model_(model), options_(options) {}

  void try_separator(char separator, std::span<const Record> records) {
    bool below_names = false;
    for (const Record& record : records) {
      if (options_.header_line > 0 && record.line() != options_.header_line) continue;
      if (below_names && holds_only_numbers(record)) return;
      try {
        const std::span<const Record> below(&record + 1, std::to_address(records.end()));
        consider(fit(record, separator, below), below);
        return;
      } catch (const Unclear& unclear) {
        return note_failure(record, unclear.message);
      } catch (const Error& error) {
        note_failure(record, error.what());
      }
      // Below a row of data, any row that happens to fit would be data too.
      if (options_.header_line == 0 || is_data(record)) return;
      below_names |= filled_cells(record) > 1;
    }
  }

  bool saw_a_record() const { return best_ || failure_width_ >= 0; }

  // Under a separator that it lacks, any file is one column.
  CsvLayout result() {
    if (!best_ || (best_->plan.by_position && best_->names.size() == 1 && failure_width_ > 1)) {
      refuse("{}", failure_);
    }
    return std::move(*best_);
  }

 private:
  // The widest record is the likeliest header, and so has the most telling failure.
  void note_failure(const Record& record, std::string_view message) {
    const int64_t width = filled_cells(record);
    if (width <= failure_width_) return;
    failure_ = fmt::format("line {}: {}", record.line(), message);
    failure_width_ = width;
  }

  static int64_t filled_cells(const Record& record) {
    return std::ranges::count_if(record.cells,
                                 [](const Cell& cell) { return !trimmed(cell.raw).empty(); });
  }

  static bool is_data(const Record& record) {
    return std::ranges::count_if(record.cells,
                                 [](const Cell& cell) { return looks_numeric(cell.raw); }) > 1;
  }

  CsvLayout lay_out(const Record& record, char separator, bool has_header) const {
    CsvLayout layout = {separator, record.line(), has_header, record.texts()};
    for (size_t column = 0; column < layout.names.size(); ++column) {
      std::string& name = layout.names[column];
      if (trimmed(name).empty() && (has_header || column + 1 == layout.names.size()))
        name.clear();
      else if (!has_header)
        name = std::to_string(column + 1);
    }
    layout.kept = require_columns(options_.kept_columns, layout.names);
    layout.plan = plan_inputs(
        model_, layout.names,
        {options_.columns, layout.kept, has_header, "--columns, or set others aside with --keep"});
    return layout;
  }

  CsvLayout fit(const Record& record, char separator, std::span<const Record> below) const {
    if (options_.header_line) return lay_out(record, separator, options_.header_line > 0);
    if (holds_only_numbers(record) && options_.columns.empty() && options_.kept_columns.empty()) {
      CsvLayout headless = lay_out(record, separator, false);
      if (headless.plan.inputs.size() == 1) return headless;
    }
    CsvLayout layout = lay_out(record, separator, true);
    if (!layout.plan.by_position || (is_numbering(record) && !could_be_row(record, below)))
      return layout;
    const TableInput& input = layout.plan.inputs[0];
    const auto any_name = [&](const auto& test) {
      return std::ranges::any_of(input.columns, [&](size_t at) { return test(layout.names[at]); });
    };
    if (model_.inputs()[input.port].element_type == SARD_STRING || any_name(looks_numeric)) {
      throw Unclear{
          fmt::format("{} could be column names or data; say which with --header {} or --header 0",
                      quote_all(layout.names), record.line())};
    }
    // A spreadsheet pads a title with empty cells.
    if (any_name([](const std::string& name) { return name.empty(); })) {
      refuse("some columns have no name; if this is the header, give --header {}", record.line());
    }
    return layout;
  }

  // The names that pandas gives the columns of an array: 0, 1, 2 and so on.
  static bool is_numbering(const Record& record) {
    size_t next = 0;
    for (const Cell& cell : record.cells) {
      if (!cell.raw.empty() && cell.raw != std::to_string(next++)) return false;
    }
    return next > 2;
  }

  // Whole numbers are no data in a column whose other numbers all have fractions. Nor is pandas'
  // header when it starts with an empty name for the row numbers.
  static bool could_be_row(const Record& numbering, std::span<const Record> below) {
    if (numbering.cells[0].raw.empty() || below.empty()) return false;
    for (size_t column = 0; column < numbering.cells.size(); ++column) {
      const auto has_fraction = [&](const Record& row) {
        return column < row.cells.size() &&
               row.cells[column].raw.find_first_of(".,") != std::string_view::npos;
      };
      if (std::ranges::all_of(below, has_fraction)) return false;
    }
    return true;
  }

  static bool holds_only_numbers(const Record& record) {
    return !is_numbering(record) && std::ranges::all_of(record.cells, [](const Cell& cell) {
      return looks_numeric(cell.raw) || is_missing(cell.raw) ||
             truth_value(trimmed(cell.raw)).has_value();
    });
  }

  // Of separators that all fit, the best gives the most columns, and then rows of that length.
  void consider(CsvLayout layout, std::span<const Record> rows) {
    const std::pair rank(layout.names.size(), std::ranges::all_of(rows, [&](const Record& row) {
                           return row.cells.size() == layout.names.size();
                         }));
    if (best_ && rank <= best_rank_) return;
    best_ = std::move(layout);
    best_rank_ = rank;
  }

  const ModelInfo& model_;
  const ScoreOptions& options_;
  std::optional<CsvLayout> best_;
  std::pair<size_t, bool> best_rank_;
  std::string failure_ = "there is no header where one should be";
  int64_t failure_width_ = -1;
};

}  // namespace

std::vector<Record> sample_records(std::string_view sample, bool is_final, char separator,
                                   size_t most) {
  std::vector<Record> records;
  CsvParser parser(separator);
  try {
    for (Record record; records.size() < most && parser.next(sample, is_final, record);) {
      if (!record.is_blank()) records.push_back(record);
    }
  } catch (const Error&) {
    // It is the wrong separator, or else the same fault is reported when the rows are read.
    return records;
  }
  return records;
}

CsvLayout find_layout(const ModelInfo& model, std::string_view sample, bool is_final,
                      const ScoreOptions& options) {
  if (sample.find_first_not_of(" \t\r\n") == std::string_view::npos) refuse("the file is empty");
  std::string separators = ",;\t|";
  const bool declares_separator = sample.starts_with("sep=") && sample.size() > 5;  // Excel's way
  if (declares_separator) separators = sample[4];
  if (options.separator != 0) separators = options.separator;
  const size_t most = kMostPreamble + std::max<int64_t>(options.header_line.value_or(0), 0);
  LayoutSearch search(model, options);
  for (const char separator : separators) {
    const std::vector<Record> records = sample_records(sample, is_final, separator, most);
    const size_t skipped = declares_separator && !records.empty() ? 1 : 0;
    search.try_separator(separator, std::span(records).subspan(skipped));
  }
  if (!search.saw_a_record()) {
    // Reports the quotes that hid them all, if that is what happened.
    CsvParser parser(separators[0]);
    for (Record record; parser.next(sample, is_final, record);) continue;
  }
  return search.result();
}

}  // namespace sard::tables
