#include "tables/unknown_categories.h"

#include <cmath>

#include "tables/messages.h"

namespace sard::tables {
namespace {

constexpr size_t kMostCounted = 1000;
constexpr size_t kMostNamed = 5;

}  // namespace

UnknownCategories::UnknownCategories(const CsvLayout& layout, std::span<const Categories> known) {
  for (const Categories& categories : known) {
    const auto input = std::ranges::find(layout.plan.inputs, categories.port, &TableInput::port);
    if (input == layout.plan.inputs.end() || categories.column >= input->columns.size()) continue;
    const size_t at = input->columns[categories.column];
    columns_.push_back({&categories, input->columns.size(),
                        layout.has_header ? quote(layout.names[at]) : std::to_string(at + 1)});
  }
}

void UnknownCategories::Column::add(std::string_view category) {
  ++total;
  const std::string shown = quote(category);
  if (counts.size() < kMostCounted || counts.contains(shown)) ++counts[shown];
}

void UnknownCategories::count(const std::vector<Value>& inputs) {
  std::map<size_t, Value> doubles;
  for (Column& column : columns_) {
    const Categories& known = *column.known;
    const Value& input = inputs[known.port];
    if (input.type() == SARD_STRING) {
      for (size_t at = known.column, size = input.size(); at < size; at += column.width) {
        if (!known.texts.contains(input.string(at))) column.add(input.string(at));
      }
      continue;
    }
    if (!doubles.contains(known.port)) doubles[known.port] = Value::converted(input, SARD_DOUBLE);
    const std::span<const double> numbers = doubles[known.port].elements<double>();
    for (size_t at = known.column; at < numbers.size(); at += column.width) {
      if (!std::isnan(numbers[at]) && !known.numbers.contains(numbers[at]))
        column.add(fmt::to_string(numbers[at]));
    }
  }
}

void UnknownCategories::add_notes(std::vector<std::string>& notes) const {
  for (const Column& column : columns_) {
    if (column.total == 0) continue;
    std::vector<std::pair<std::string, int64_t>> counts(column.counts.begin(), column.counts.end());
    std::ranges::stable_sort(counts, std::greater(),
                             [](const auto& entry) { return entry.second; });
    std::string list;
    for (const auto& [name, count] : std::span(counts).first(std::min(counts.size(), kMostNamed)))
      list += fmt::format("{}{} ({})", list.empty() ? "" : ", ", name, count);
    notes.push_back(
        fmt::format("cells of column {} whose category the model does not know: {}: {}{}",
                    column.name, column.total, list, counts.size() > kMostNamed ? ", ..." : ""));
  }
}

}  // namespace sard::tables
