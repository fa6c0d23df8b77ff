#include "tables/csv_parser.h"

#include "tables/messages.h"

namespace sard::tables {
namespace {

constexpr size_t kNone = std::string_view::npos;

int64_t count_line_breaks(std::string_view text) {
  int64_t count = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\r' || (text[at] == '\n' && (at == 0 || text[at - 1] != '\r'))) ++count;
  }
  return count;
}

size_t closing_quote(std::string_view text, size_t at) {
  while ((at = text.find('"', at)) != kNone && at + 1 < text.size() && text[at + 1] == '"') at += 2;
  return at;
}

}  // namespace

std::string Cell::text() const {
  if (!quoted) return std::string(raw);
  std::string result;
  for (size_t at = 0; at < raw.size(); at += raw[at] == '"' ? 2 : 1) result += raw[at];
  return result;
}

bool Record::is_blank() const {
  if (cells.size() == 1 && cells[0].quoted) return false;
  constexpr std::string_view kDosEnd = "\x1A";
  return std::ranges::all_of(
      cells, [&](const Cell& cell) { return trimmed(cell.raw).empty() || cell.raw == kDosEnd; });
}

std::vector<std::string> Record::texts() const {
  std::vector<std::string> all;
  for (const Cell& cell : cells) all.push_back(cell.text());
  return all;
}

std::string place(int64_t line, size_t column) {
  return fmt::format("line {}, column {}", line, column + 1);
}

bool CsvParser::next(std::string_view& text, bool is_final, Record& record) {
  std::vector<Cell>& cells = record.cells;
  cells.clear();
  int64_t line = line_;
  const auto run_out = [&](size_t column) {
    stop_ = place(line, column);
    return false;
  };
  const auto skip_spaces = [&](size_t at) {
    while (at < text.size() && text[at] == ' ' && separator_ != ' ') ++at;
    return at;
  };
  if (text.empty()) return run_out(0);
  size_t at = 0;
  for (;; ++at) {
    if (const size_t opening = skip_spaces(at); opening < text.size() && text[opening] == '"') {
      const size_t closing = closing_quote(text, opening + 1);
      if (closing == kNone && !is_final) return run_out(cells.size());
      if (closing == kNone) refuse("{}: a quote is never closed", place(line, cells.size()));
      cells.push_back({text.substr(opening + 1, closing - opening - 1), line, true});
      at = skip_spaces(closing + 1);
      if (at < text.size() && !ends_cell(text[at])) {
        refuse("{}: text follows the closing quote; a quote inside quotes must be doubled",
               place(line, cells.size() - 1));
      }
      line += count_line_breaks(cells.back().raw);
    } else {
      const size_t start = at;
      while (at < text.size() && !ends_cell(text[at])) ++at;
      cells.push_back({text.substr(start, at - start), line, false});
    }
    if (at == text.size() || text[at] != separator_) break;
  }
  const std::string_view rest = text.substr(at);
  if (!is_final && (rest.empty() || rest == "\r")) return run_out(cells.size() - 1);
  text = rest.substr(rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1);
  line_ = line + 1;
  return true;
}

}  // namespace sard::tables
