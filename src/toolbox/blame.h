// Finds the products whose rounding costs a model's outputs the most.
#pragma once

#include "toolbox/compare.h"
#include "toolbox/report.h"

namespace sard::toolbox {

// Lists the worst few nodes, each with the error that it causes when it alone is rounded. `exact`
// are the outputs in float.
Json blame_rounding(const Contender& rounded, std::span<const Value* const> inputs,
                    std::span<const Value> exact);

}  // namespace sard::toolbox
