// A model's outputs as columns.
#pragma once

#include <sard/sard.hpp>

namespace sard::tables {

// A tensor with one row per row of the table, and a name for each of its columns: "label" for an
// only one, "probability_setosa" for a class, and "scores[0]" for a position.
struct OutputBlock {
  ValueRef tensor;
  std::vector<std::string> names;
};

// `wanted` names the outputs to give; none means all. `remedy` is how the caller chooses them.
std::vector<OutputBlock> output_blocks(const Session& session, std::span<const Value> outputs,
                                       std::span<const std::string> wanted, int64_t rows,
                                       std::string_view remedy);

// Computes the wanted outputs, or all if none is named. Both lists of values are in the model's
// order, and an output that is not wanted has no handle.
std::vector<Value> run_for(const Session& session, std::span<const Value> inputs,
                           std::span<const std::string> wanted,
                           const RunOptions* options = nullptr);

}  // namespace sard::tables
