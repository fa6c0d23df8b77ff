#pragma once

#include "registry/registry.h"

namespace sard {

// Every operator under src/ops. The build generates its definition.
const Registry& builtin_registry();

}  // namespace sard
