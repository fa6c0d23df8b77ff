// Which columns of a table go into which of a model's inputs.
#pragma once

#include <sard/sard.hpp>

namespace sard::tables {

struct TableInput {
  size_t port;                    // among the model's inputs
  std::vector<int64_t> row_dims;  // the shape after the axis of rows
  std::vector<size_t> columns;
};

struct InputPlan {
  std::vector<TableInput> inputs;
  bool by_position = false;  // Nothing but their order tells the columns apart.
  bool single_rows = false;  // The model was exported for exactly one row.
};

struct ColumnChoice {
  // These fill the inputs in turn. Without any, inputs of one column each are found by name, and
  // an only input takes all the columns that are not spare, in order.
  std::vector<std::string> listed;
  std::vector<size_t> spare;
  bool names_are_real = true;
  std::string_view remedy;  // how the caller lists columns
};

InputPlan plan_inputs(const ModelInfo& model, std::span<const std::string> header,
                      const ColumnChoice& choice);

}  // namespace sard::tables
