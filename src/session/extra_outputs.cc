#include "session/extra_outputs.h"

#include <set>
#include <unordered_map>

namespace sard {

void add_extra_outputs(Model& model, std::span<const std::string> names) {
  if (names.empty()) return;
  Graph& graph = model.graph;
  std::unordered_map<std::string_view, ValueId> values;
  for (ValueId id = 0; id < graph.value_count(); ++id) values.emplace(graph.value(id).name, id);
  std::set<std::string> listed;
  for (const Port& port : model.outputs) listed.insert(port.name);
  std::vector<ValueId> outputs = graph.outputs();
  for (const std::string& name : names) {
    const auto found = values.find(name);
    SARD_REQUIRE(found != values.end() && !name.empty(), ErrorCode::kInvalidArgument,
                 "the extra output '{}' is no value of the model's main graph; values inside "
                 "subgraphs and functions cannot be fetched",
                 name);
    if (!listed.insert(name).second) continue;
    outputs.push_back(found->second);
    Port& port = model.outputs.emplace_back();
    port.name = name;
  }
  graph.set_outputs(std::move(outputs));
}

}  // namespace sard
