#include "device_binding.h"

namespace sard::python {

nb::list device_list() {
  nb::list list;
  for (const SardDevice& device : devices()) {
    list.append(nb::make_tuple(device.id, to_python(device.name), device.kind, device.memory_bytes,
                               device.problem != nullptr ? to_python(device.problem) : nb::none()));
  }
  return list;
}

nb::list placement_list(const Session& session) {
  nb::list list;
  for (const Placement& node : session.placement()) {
    const SardEntry entries[] = {{"node", node.node.c_str()},
                                 {"op", node.op.c_str()},
                                 {"device", node.device.c_str()},
                                 {"reason", node.reason.c_str()}};
    list.append(to_python(entries));
  }
  return list;
}

nb::dict counter_dict(const Counters& counters) {
  nb::dict dict;
  for (const auto& [name, count] : counters) dict[to_python(name)] = count;
  return dict;
}

}  // namespace sard::python
