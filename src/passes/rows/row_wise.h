// Sequences are [batch, token, features], and a row is one token's features.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace sard {

// If each row of the node's one output comes from that row of some inputs, which may broadcast,
// and from others that are the same for every row: the positions of the former.
std::optional<std::vector<size_t>> row_inputs(const Graph& graph, const Node& node);

bool is_linear(const Node& node);

enum class Token : uint8_t { kFirst, kLast };

// The one token that a Gather or a Slice reads of each sequence in its first input.
std::optional<Token> token_read_by(const Graph& graph, const Node& node);

}  // namespace sard
