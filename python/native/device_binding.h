// Devices, and what a session has put on one.
#pragma once

#include "to_python.h"

namespace sard::python {

// (id, name, kind, memory in bytes, problem or None) for each Vulkan device.
nb::list device_list();

nb::list placement_list(const Session& session);
nb::dict counter_dict(const Counters& counters);

}  // namespace sard::python
