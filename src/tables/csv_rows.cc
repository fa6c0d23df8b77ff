#include "tables/csv_rows.h"

#include <fmt/ranges.h>

#include "tables/cell_numbers.h"
#include "tables/messages.h"

namespace sard::tables {
namespace {

constexpr size_t kSampleBytes = 1 << 20;
constexpr size_t kLongestRecord = 64 << 20;

bool is_labelled_total(const Record& record) {
  const auto label =
      std::ranges::find_if(record.cells, [](const Cell& cell) { return !cell.raw.empty(); });
  if (label == record.cells.end() || record.cells.size() == 1) return false;
  std::string_view text = trimmed(label->raw);
  if (text.ends_with(':')) text.remove_suffix(1);
  constexpr std::string_view kWords[] = {"Total", "Totals", "Subtotal", "Grand Total", "Sum"};
  return std::ranges::any_of(kWords, [&](auto word) { return equals_any_case(text, word); });
}

}  // namespace

CsvRows::CsvRows(const ModelInfo& model, const ScoreOptions& options)
    : source_(options.data, options.encoding) {
  while (text_.size() < kSampleBytes && read_more()) continue;
  try {
    layout_ = find_layout(model, text_, is_final_, options);
  } catch (const Error&) {
    // Text that cannot be read explains more than the columns that it seems to lack.
    if (source_.fault() || has_zero_byte_) {
      while (next_record()) continue;
    }
    throw;
  }
  parser_ = CsvParser(layout_.separator);
  for (size_t column = 0; column < layout_.names.size(); ++column) {
    if (!layout_.names[column].empty()) named_length_ = column + 1;
  }
  for (const TableInput& input : layout_.plan.inputs) {
    for (const size_t column : input.columns) named_length_ = std::max(named_length_, column + 1);
  }
}

bool CsvRows::read_more() {
  text_.erase(0, text_.size() - unread_.size());
  const size_t start = text_.size();
  const bool got_more = !has_zero_byte_ && source_.read(text_);
  if (const size_t zero = text_.find('\0', start); zero != std::string::npos) {
    text_.resize(zero);
    has_zero_byte_ = true;
  }
  is_final_ = !got_more && !source_.fault() && !has_zero_byte_;
  unread_ = text_;
  return got_more;
}

std::vector<Record> CsvRows::sample() const {
  constexpr size_t kMostRecords = 4096;
  std::vector<Record> records = sample_records(text_, is_final_, layout_.separator, kMostRecords);
  const int64_t first_line = layout_.first_line + (layout_.has_header ? 1 : 0);
  std::erase_if(records, [&](const Record& record) { return record.line() < first_line; });
  return records;
}

bool CsvRows::next_record() {
  while (!parser_.next(unread_, is_final_, record_)) {
    if (is_final_) return false;
    if (unread_.size() > kLongestRecord) {
      refuse("{}: the row is longer than {} MiB; is a quote never closed?", parser_.stop(),
             kLongestRecord >> 20);
    }
    // Doubling keeps the time for a long record linear.
    const size_t held = unread_.size();
    while (read_more() && unread_.size() <= 2 * held) continue;
    if (unread_.size() > held || is_final_) continue;
    refuse("{}: {}", parser_.stop(),
           has_zero_byte_ ? "there is a zero byte, so this is not text, or its encoding must be "
                            "named, as in --encoding utf-16le"
                          : source_.fault().value_or("the text ends"));
  }
  return true;
}

bool CsvRows::repeats_header() const {
  // In a single column, the header's word could well be data.
  return layout_.has_header && layout_.names.size() > 1 && !looks_numeric(layout_.names.back()) &&
         std::ranges::equal(record_.cells, layout_.names, {}, &Cell::raw);
}

// Trailing separators are harmless only if they are the rule: otherwise the cells may have shifted.
void CsvRows::check_length() {
  const std::vector<Cell>& cells = record_.cells;
  const size_t expected = layout_.names.size();
  if (first_length_ == 0) first_length_ = cells.size();
  const auto is_empty = [](const Cell& cell) { return trimmed(cell.raw).empty(); };
  const bool fits = cells.size() <= expected
                        ? cells.size() >= named_length_
                        : cells.size() == first_length_ &&
                              std::ranges::all_of(std::span(cells).subspan(expected), is_empty);
  if (fits) return;
  refuse("{}: the row has {} cells, but line {} has {}{}",
         place(record_.line(), std::min(cells.size(), expected)), cells.size(), layout_.first_line,
         expected, cells.size() > expected ? "; a cell that holds the separator needs quotes" : "");
}

const Record* CsvRows::next() {
  while (next_record()) {
    if (record_.line() < layout_.first_line) {
      if (!record_.is_blank() && !record_.cells[0].raw.starts_with("sep=")) ++title_lines_;
    } else if (record_.line() == layout_.first_line && layout_.has_header) {
      continue;
    } else if (record_.is_blank()) {
      if (record_.cells.size() > 1) {
        empty_rows_.add(record_.line());
      } else if (layout_.names.size() == 1 && record_.cells[0].raw != "\x1A") {
        blank_lines_.add(record_.line());
      }
    } else if (repeats_header()) {
      repeated_headers_.add(record_.line());
    } else {
      check_length();
      if (is_labelled_total(record_) && total_line_ == 0) total_line_ = record_.line();
      return &record_;
    }
  }
  return nullptr;
}

void CsvRows::Skipped::add(int64_t line) {
  constexpr size_t kMostNamed = 10;
  if (lines.size() < kMostNamed) lines.push_back(line);
  ++count;
}

void CsvRows::Skipped::note(std::string_view what, std::vector<std::string>& notes) const {
  if (count == 0) return;
  notes.push_back(fmt::format("{} skipped: {} (line{} {}{})", what, count, count == 1 ? "" : "s",
                              fmt::join(lines, ", "), count > std::ssize(lines) ? ", ..." : ""));
}

std::vector<std::string> CsvRows::notes() const {
  std::vector<std::string> notes;
  if (title_lines_ > 0) {
    notes.push_back(fmt::format("the text above line {} was skipped", layout_.first_line));
  }
  if (!layout_.has_header) {
    notes.push_back(fmt::format("line {} was read as data, not as names", layout_.first_line));
  } else if (layout_.plan.by_position && looks_numeric(layout_.names.back())) {
    notes.push_back(fmt::format("line {} was read as names; see --header", layout_.first_line));
  }
  if (layout_.has_header && layout_.plan.by_position && layout_.plan.inputs[0].columns.size() > 1) {
    std::vector<std::string> names;
    for (const size_t at : layout_.plan.inputs[0].columns) names.push_back(layout_.names[at]);
    notes.push_back(
        fmt::format("the model has no column names, so the file's order was used: {}; "
                    "see --columns",
                    quote_all(names)));
  }
  if (total_line_ > 0) {
    notes.push_back(
        fmt::format("line {} may be a total, but was scored like any row", total_line_));
  }
  empty_rows_.note("rows of empty cells", notes);
  blank_lines_.note("blank lines", notes);
  repeated_headers_.note("repetitions of the header", notes);
  return notes;
}

}  // namespace sard::tables
