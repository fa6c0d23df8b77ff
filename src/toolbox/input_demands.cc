#include "toolbox/input_demands.h"

#include "onnx/model_reader.h"
#include "toolbox/forced_sizes.h"
#include "toolbox/known_categories.h"

namespace sard::toolbox {
namespace {

bool is_any(const Node& node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::count(op_types, node.op_type) > 0;
}

// The rows of the smallest table that the input's elements index, if that is all that they do.
std::optional<int64_t> index_limit(const Graph& graph, ValueId input) {
  std::optional<int64_t> limit;
  std::vector<ValueId> copies = {input};
  while (!copies.empty()) {
    const GraphValue& value = graph.value(copies.back());
    copies.pop_back();
    for (const Use use : value.uses) {
      const Node& node = graph.node(use.node);
      if (is_any(node, {"Shape", "Size", "Equal"})) continue;
      const bool gathers = is_any(node, {"Gather", "GatherBlockQuantized"});
      if (use.input == 0 && (gathers || is_any(node, {"Cast", "Reshape", "Squeeze", "Unsqueeze",
                                                      "Flatten", "Transpose", "Slice", "Split"}))) {
        std::ranges::remove_copy(node.outputs, std::back_inserter(copies), kAbsent);
        continue;
      }
      const std::optional<Dims>& table = graph.value(node.input(0)).info.shape;
      if (!gathers || use.input != 1 || !table || table->empty() || !(*table)[0].known() ||
          node.attributes.get_int("axis", 0) != 0 ||
          node.attributes.get_int("gather_axis", 0) != 0) {
        return std::nullopt;
      }
      limit = std::min(limit.value_or(INT64_MAX), (*table)[0].value());
    }
  }
  return limit;
}

}  // namespace

std::string input_demands(const std::filesystem::path& path, const SessionOptions& options) {
  Model model = onnx::read_model(path);
  const Registry registry = options.custom_operators.apply_to(model);
  PassContext context = {registry};
  fix_input_dims(model, options.fixed_dims);
  resolve(model, context);
  simplify(model.graph, context, {});
  const Graph& graph = model.graph;
  const std::map<int64_t, int64_t> sizes = forced_sizes(graph);
  Json inputs = Json::array();
  for (size_t index = 0; index < model.inputs.size(); ++index) {
    const ValueId id = graph.inputs()[index];
    Json shape = Json::array();
    for (const Dim dim : graph.value(id).info.shape.value_or(Dims())) {
      const auto forced = dim.is_symbol() ? sizes.find(dim.symbol_id()) : sizes.end();
      shape.push_back(dim.known()             ? Json(dim.value())
                      : forced != sizes.end() ? Json(forced->second)
                                              : Json());
    }
    const std::optional<int64_t> limit = index_limit(graph, id);
    inputs.push_back({{"name", model.inputs[index].name},
                      {"shape", std::move(shape)},
                      {"index_limit", limit ? Json(*limit) : Json()},
                      {"categories", Json::array()}});
  }
  for (const auto& [column, known] : known_categories(graph))
    inputs[column.first]["categories"].push_back({{"column", column.second}, {"known", known}});
  return to_text({{"inputs", std::move(inputs)}});
}

}  // namespace sard::toolbox
