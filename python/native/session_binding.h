#pragma once

#include "numpy_api.h"

namespace sard::python {

void bind_session(nb::module_& module);

}  // namespace sard::python
