#include "tables/table_outputs.h"

#include <set>

#include "tables/messages.h"

namespace sard::tables {
namespace {

std::vector<std::string> class_names(const std::string& output, ValueRef keys) {
  std::vector<std::string> names;
  for (size_t index = 0; index < keys.size(); ++index) {
    names.push_back(keys.type() == SARD_STRING
                        ? fmt::format("{}_{}", output, keys.string(index))
                        : fmt::format("{}_{}", output, keys.elements<int64_t>()[index]));
  }
  return names;
}

std::vector<std::string> position_names(const std::string& output, ValueRef tensor) {
  size_t count = 1;
  for (const int64_t dim : tensor.dims().subspan(1)) count *= dim;
  if (count == 1) return {output};
  std::vector<std::string> names;
  for (size_t index = 0; index < count; ++index) {
    names.push_back(fmt::format("{}[{}]", output, index));
  }
  return names;
}

}  // namespace

std::vector<OutputBlock> output_blocks(const Session& session, std::span<const Value> outputs,
                                       std::span<const std::string> wanted, int64_t rows,
                                       std::string_view remedy) {
  std::vector<OutputBlock> blocks;
  std::set<std::string> taken;
  for (size_t position = 0; position < (wanted.empty() ? outputs.size() : wanted.size());
       ++position) {
    const size_t index = wanted.empty() ? position : session.output_index(wanted[position]);
    const std::string& name = session.outputs()[index].name;
    const ValueRef keys = outputs[index].shared_map_keys();
    const ValueRef tensor =
        keys.handle() != nullptr ? outputs[index].map_rows() : ValueRef(outputs[index]);
    if (tensor.dims().empty() || tensor.dims()[0] != rows) {
      refuse("output {} does not have one row per row of the table; choose the others with {}",
             quote(name), remedy);
    }
    blocks.push_back({tensor, keys.handle() != nullptr ? class_names(name, keys)
                                                       : position_names(name, tensor)});
    for (const std::string& column : blocks.back().names) {
      if (!taken.insert(column).second) {
        refuse("two columns would be named {}; choose outputs with {}", quote(column), remedy);
      }
    }
  }
  return blocks;
}

std::vector<Value> run_for(const Session& session, std::span<const Value> inputs,
                           std::span<const std::string> wanted, const RunOptions* options) {
  if (wanted.empty()) return session.run(inputs, options);
  Binding binding(session);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].handle() != nullptr)
      binding.input(session.inputs()[index].name, inputs[index]);
  }
  for (const std::string& name : wanted) binding.output(name);
  session.run(binding, options);
  std::vector<Value> outputs(session.outputs().size());
  for (const std::string& name : wanted)
    outputs[session.output_index(name)] = Value::share(binding.result(name));
  return outputs;
}

}  // namespace sard::tables
