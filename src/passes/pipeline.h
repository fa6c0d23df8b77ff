// The passes, in their order.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ir/model.h"
#include "passes/framework/pass.h"

namespace sard {

// Throws if a name is not a pass's, and lists those that are.
void require_pass_names(std::span<const std::string> names);

// What every model needs before it can be compiled or optimized: operators, types and shapes.
void resolve(Model& model, PassContext& context);

// Rewrites that leave standard ONNX.
void simplify(Graph& graph, PassContext& context, std::span<const std::string> disabled);

// Rewrites into fused operators and into the layouts that the kernels prefer.
void lower(Graph& graph, PassContext& context, std::span<const std::string> disabled);

// If set, it is asked about each node that multiplies, in order.
using MayRound = std::function<bool(const Node&)>;

// Sets each node's precision, after `lower`.
void choose_precisions(Graph& graph, Precision precision, const MayRound& may_round);

// The names of the other passes that `lower` has, for a back end that knows only some.
std::vector<std::string> lowering_passes_besides(std::span<const std::string_view> names);

}  // namespace sard
