// sard._native.Value: a handle of the engine's that stays one from run to run.
#pragma once

#include <vector>

#include "numpy_api.h"

namespace sard::python {

struct HeldValue {
  Value value;
  std::vector<nb::object> lenders;  // whose memory it borrows
};

void bind_value(nb::module_& module);

}  // namespace sard::python
