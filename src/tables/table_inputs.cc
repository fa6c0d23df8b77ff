#include "tables/table_inputs.h"

#include "tables/column_names.h"
#include "tables/messages.h"

namespace sard::tables {
namespace {

constexpr int64_t kAnyWidth = -1;

// Saturates, far above any table's width.
int64_t width_of(const TableInput& input) {
  constexpr int64_t kLimit = INT32_MAX;
  int64_t width = 1;
  for (const int64_t dim : input.row_dims) {
    if (dim < 0) return kAnyWidth;
    width = std::min(width * std::min(dim, kLimit), kLimit);
  }
  return width;
}

InputPlan describe_inputs(const ModelInfo& model) {
  InputPlan plan;
  for (size_t index = 0; index < model.inputs().size(); ++index) {
    const Port& port = model.inputs()[index];
    if (port.has_default || port.optional) continue;
    if (port.kind != SARD_TENSOR || (port.shape && port.shape->empty())) {
      refuse("input {} has no axis of rows, so a table cannot feed it", quote(port.name));
    }
    TableInput& input = plan.inputs.emplace_back(TableInput{index});
    if (!port.shape) {
      input.row_dims = {kAnyWidth};
      continue;
    }
    plan.single_rows |= port.shape->front().size == 1;
    for (const Dimension& dim : std::span(*port.shape).subspan(1))
      input.row_dims.push_back(dim.size);
    if (width_of(input) == kAnyWidth && input.row_dims.size() > 1) {
      refuse("input {} has several axes of unknown size, so a table cannot feed it",
             quote(port.name));
    }
  }
  if (plan.inputs.empty()) refuse("the model has no inputs for a table to feed");
  if (plan.inputs.size() > 1) {
    for (TableInput& input : plan.inputs) {
      if (width_of(input) == kAnyWidth) input.row_dims = {1};
    }
  }
  return plan;
}

int64_t total_width(const InputPlan& plan) {
  int64_t total = 0;
  for (const TableInput& input : plan.inputs) total += width_of(input);
  return total;
}

std::vector<size_t> columns_in_order(std::span<const std::string> header,
                                     const ColumnChoice& choice, int64_t needed) {
  std::vector<size_t> columns;
  for (size_t column = 0; column < header.size(); ++column) {
    if (std::ranges::count(choice.spare, column) == 0) columns.push_back(column);
  }
  // Row numbers and trailing separators make columns without a name.
  if (std::ssize(columns) != needed) {
    std::erase_if(columns, [&](size_t column) { return header[column].empty(); });
  }
  return columns;
}

std::vector<size_t> choose_columns(const ModelInfo& model, std::span<const std::string> header,
                                   const ColumnChoice& choice, InputPlan& plan) {
  if (!choice.listed.empty()) return require_columns(choice.listed, header);
  std::vector<std::string> names;
  for (const TableInput& input : plan.inputs) names.push_back(model.inputs()[input.port].name);
  const int64_t needed = total_width(plan);
  if (choice.names_are_real && names.size() > 1) {
    if (needed == std::ssize(names)) return require_columns(names, header);
    refuse("some of the inputs {} take several columns; list them all, in that order, with {}",
           quote_all(names), choice.remedy);
  }
  const bool takes_text = model.inputs()[plan.inputs[0].port].element_type == SARD_STRING;
  if (choice.names_are_real && (needed == 1 || (needed == kAnyWidth && takes_text))) {
    std::vector<size_t> named = find_columns(names, header);
    if (named[0] != kNoColumn) return named;
  }
  plan.by_position = true;
  return columns_in_order(header, choice, needed);
}

}  // namespace

InputPlan plan_inputs(const ModelInfo& model, std::span<const std::string> header,
                      const ColumnChoice& choice) {
  InputPlan plan = describe_inputs(model);
  const std::vector<size_t> columns = choose_columns(model, header, choice, plan);
  if (total_width(plan) == kAnyWidth) plan.inputs[0].row_dims = {std::ssize(columns)};
  if (columns.empty() || total_width(plan) != std::ssize(columns)) {
    std::vector<std::string> names;
    for (const size_t column : columns) names.push_back(header[column]);
    refuse("the model takes {} columns, but gets {}: {}; choose them with {}", total_width(plan),
           columns.size(), quote_all(names), choice.remedy);
  }
  auto next = columns.begin();
  for (TableInput& input : plan.inputs) {
    input.columns.assign(next, next + width_of(input));
    next += width_of(input);
  }
  return plan;
}

}  // namespace sard::tables
