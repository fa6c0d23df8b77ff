#include "text.h"

#include <fmt/ranges.h>

#include "base/folded_names.h"

namespace sard::cli {
namespace {

std::string escaped(std::string_view text, bool keep_lines) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == 0xC2 && next >= 0x80 && next < 0xA0) {  // the C1 controls, in UTF-8
      result += fmt::format("\\u{:04x}", next);
      ++i;
    } else if ((byte < 0x20 && !(keep_lines && byte == '\n')) || byte == 0x7F) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += text[i];
    }
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text) { return escaped(text, false); }

std::string printable_lines(std::string_view text) { return escaped(text, true); }

std::string text_of(const Json& value) {
  return printable(value.is_string() ? value.get<std::string>()
                                     : value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string shape_text(const Json& shape) {
  std::string text;
  for (const Json& dim : shape) {
    text += (text.empty() ? "" : ", ") + (dim.is_null() ? "?" : text_of(dim));
  }
  return "[" + text + "]";
}

void print_columns(const std::vector<Row>& rows, std::string_view indent) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}  ", row[i], widths[i]);
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

std::vector<Row> folded(const std::vector<Row>& rows) {
  std::vector<std::string> names;
  std::vector<std::string> rests;
  for (const Row& row : rows) {
    names.push_back(row[0]);
    rests.push_back(fmt::to_string(fmt::join(std::span(row).subspan(1), "\n")));
  }
  std::vector<Row> result;
  for (const FoldedNames& fold : fold_names(names, rests))
    result.emplace_back(rows[fold.members[0]])[0] = fold.label;
  return result;
}

Json to_json(std::span<const SardEntry> entries) {
  Json object = Json::object();
  for (const SardEntry& entry : entries) object[entry.key] = entry.value;
  return object;
}

std::string duration_text(const Json& milliseconds) {
  const double time = milliseconds.get<double>();
  return time < 1 ? fmt::format("{:.2f} us", time * 1000) : fmt::format("{:.2f} ms", time);
}

}  // namespace sard::cli
