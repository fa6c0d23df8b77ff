#pragma once

#include "numpy_api.h"

namespace sard::python {

void bind_generator(nb::module_& module);

}  // namespace sard::python
