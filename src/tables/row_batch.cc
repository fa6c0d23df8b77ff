#include "tables/row_batch.h"

#include "tables/messages.h"

namespace sard::tables {
namespace {

// A space before the column's name, which the input's name lacks, is the file's style.
bool is_spaced_by_style(const std::string& column, const std::string& input) {
  return column.starts_with(' ') && input.find_first_of(" _") != 0;
}

}  // namespace

RowBatch::RowBatch(const ModelInfo& model, const CsvLayout& layout, const ScoreOptions& options,
                   std::span<const Record> sample)
    : layout_(layout),
      port_count_(model.inputs().size()),
      text_rule_(options.text),
      numbers_(options.decimal_mark, layout.separator == ',') {
  for (const TableInput& plan : layout.plan.inputs) {
    const Port& port = model.inputs()[plan.port];
    if (port.element_type != SARD_STRING && !is_readable_number_type(port.element_type)) {
      refuse("input {} is a {}, which cannot be read from CSV", quote(port.name), port.type_text);
    }
    Input& input = inputs_.emplace_back(Input{plan, port.element_type});
    for (const size_t column : plan.columns) {
      input.features.push_back({column, is_spaced_by_style(layout.names[column], port.name)});
    }
  }
  for (const Record& record : sample) {
    for (const Input& input : inputs_) {
      for (const size_t column : input.plan.columns) {
        if (input.type == SARD_STRING || column >= record.cells.size()) continue;
        numbers_.observe(record.cells[column].raw);
      }
    }
  }
}

std::string RowBatch::place_of(const Cell& cell, size_t column) const {
  const std::string where = place(cell.line, column);
  return layout_.has_header ? fmt::format("{} ({})", where, quote(layout_.names[column])) : where;
}

void RowBatch::add_text(Input& input, const Feature& feature, const Cell& cell) {
  std::string& text = input.texts.emplace_back(cell.text());
  std::optional<std::string>& alternative = input.tidy_texts.emplace_back();
  if (text_rule_ == TextRule::kKeep) return;
  if (feature.always_trims && !cell.quoted) text = trimmed(cell.raw);
  std::string tidy = composed(cell.quoted ? text : std::string(trimmed(text)));
  if (text_rule_ == TextRule::kTidy) text = tidy;
  if (tidy == text) return;
  alternative = std::move(tidy);
  if (untidy_.empty() || untidy_.back().row != size()) {
    untidy_.push_back({size(), place_of(cell, feature.column), quote(cell.raw)});
  }
}

void RowBatch::add(const Record& record) {
  for (Input& input : inputs_) {
    const size_t width = sard_type_size(input.type);
    size_t offset = input.numbers.size();
    input.numbers.resize(offset + input.features.size() * width);
    for (const Feature& feature : input.features) {
      const Cell& cell = record.cells[feature.column];
      bytes_ += cell.raw.size() + sizeof(double);
      if (input.type == SARD_STRING) {
        add_text(input, feature, cell);
        continue;
      }
      try {
        numbers_.read(cell.raw, input.type, &input.numbers[offset]);
      } catch (const Error& error) {
        refuse("{}: {}", place_of(cell, feature.column), error.what());
      }
      offset += width;
    }
  }
  for (const size_t column : layout_.kept) {
    const Cell& cell = record.cells[column];
    const bool trims = !cell.quoted && layout_.names[column].starts_with(' ');
    bytes_ += kept_.emplace_back(trims ? std::string(trimmed(cell.raw)) : cell.text()).size();
  }
  lines_.push_back(record.line());
}

void RowBatch::clear() {
  for (Input& input : inputs_) {
    input.numbers.clear();
    input.texts.clear();
    input.tidy_texts.clear();
  }
  lines_.clear();
  kept_.clear();
  untidy_.clear();
  bytes_ = 0;
}

bool RowBatch::is_full() const {
  constexpr int64_t kMostRows = 4096;
  constexpr size_t kMostBytes = 8 << 20;
  return size() >= (layout_.plan.single_rows ? 1 : kMostRows) || bytes_ >= kMostBytes;
}

std::vector<Value> RowBatch::inputs(int64_t first, int64_t count, bool tidied) const {
  std::vector<Value> values(port_count_);
  for (const Input& input : inputs_) {
    std::vector<int64_t> dims = input.plan.row_dims;
    dims.insert(dims.begin(), count);
    const size_t start = first * input.features.size();
    Value& value = values[input.plan.port];
    if (input.type != SARD_STRING) {
      value = Value::borrow(input.type, dims,
                            input.numbers.data() + start * sard_type_size(input.type));
      continue;
    }
    value = Value::zeros(SARD_STRING, dims);
    for (size_t at = 0, size = value.size(); at < size; ++at) {
      const std::optional<std::string>& tidy = input.tidy_texts[start + at];
      value.set_string(at, tidied && tidy ? *tidy : input.texts[start + at]);
    }
  }
  return values;
}

}  // namespace sard::tables
