// Takes an operator through its stages on concrete values, for the executor and for folding.
#pragma once

#include <span>

#include "registry/operator.h"

namespace sard {

// Whether the operator creates its own outputs on values of these types.
bool has_dynamic_outputs(const OperatorDef& definition, std::span<const Type> inputs,
                         std::span<const Type> outputs);

// Runs the shape rule. The outputs are tensors that have their types already, and get their shapes.
// Returns a mask of the outputs whose shape changed; the last bit stands for all further outputs.
uint64_t infer_outputs(const Operator& op, Call& call);

// Runs `prepare`, unless every output is empty. Returns whether `run` is needed.
bool prepare_call(const Operator& op, Call& call);

// Allocates the outputs that infer_outputs described, prepares and runs.
void run_on_heap(const Operator& op, Call& call);

}  // namespace sard
