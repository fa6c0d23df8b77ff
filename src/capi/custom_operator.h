#pragma once

#include "registry/operator.h"

namespace sard::capi {

// The node's definition must be a CustomDefinition.
std::unique_ptr<Operator> make_custom_operator(const NodeInfo& node);

}  // namespace sard::capi
