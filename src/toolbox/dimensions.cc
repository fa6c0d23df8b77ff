#include "toolbox/dimensions.h"

#include "toolbox/declarations.h"

namespace sard::toolbox {
namespace {

using onnx::DimField;

void assign_dim(Proto& dim, const std::variant<int64_t, std::string>& to) {
  dim.erase(DimField::kValue);
  dim.erase(DimField::kName);
  if (const auto* size = std::get_if<int64_t>(&to)) {
    dim.add(DimField::kValue, *size);
  } else {
    dim.add(DimField::kName, std::get<std::string>(to));
  }
}

// All but those of the model's inputs and of its weights.
void edit_derived_dims(Document& document, FunctionRef<void(int, Proto&)> edit) {
  onnx::for_each_graph(document, [&](GraphDocument& graph) {
    const Names weights = initializer_names(graph);
    for (auto* declarations : {&graph.inputs, &graph.outputs, &graph.hints}) {
      if (declarations == &document.graph.inputs) continue;
      for (Proto& declaration : *declarations) {
        if (!weights.contains(onnx::declared_name(declaration))) edit_dims(declaration, edit);
      }
    }
  });
}

void change_dim(Document& document, const DimChange& change) {
  bool found = false;
  bool named = false;
  bool outdates = false;
  const Names weights = initializer_names(document.graph);
  for (Proto& input : document.graph.inputs) {
    const std::string name(onnx::declared_name(input));
    edit_dims(input, [&](int axis, Proto& dim) {
      const bool by_name = dim.text(DimField::kName) == change.dimension;
      if (!by_name && change.dimension != fmt::format("{}:{}", name, axis)) return;
      const std::string before = dim.encoded();
      // Some exporters write -1 for a free dimension.
      const bool was_fixed = dim.has(DimField::kValue) && dim.integer(DimField::kValue) >= 0;
      assign_dim(dim, change.to);
      SARD_REQUIRE(!was_fixed || !weights.contains(name) || dim.encoded() == before,
                   ErrorCode::kInvalidArgument, "'{}' is a weight, whose shape cannot change",
                   name);
      outdates |= was_fixed && dim.encoded() != before;
      named |= by_name;
      found = true;
    });
  }
  SARD_REQUIRE(found, ErrorCode::kInvalidArgument,
               "no input has the dimension '{}'; give a name that `sard info` shows, or INPUT:AXIS",
               change.dimension);
  edit_derived_dims(document, [&](int /*axis*/, Proto& dim) {
    if (outdates) dim.erase(DimField::kValue);
    if (named && dim.text(DimField::kName) == change.dimension) assign_dim(dim, change.to);
  });
}

}  // namespace

void change_dims(Document& document, const std::vector<DimChange>& changes) {
  for (const DimChange& change : changes) change_dim(document, change);
}

Names settle_output_dims(Document& document, const Survey& facts,
                         const std::vector<DimChange>& changes) {
  bool all_fixed = true;
  for (Proto& output : document.graph.outputs) {
    const auto found = facts.values.find(onnx::declared_name(output));
    const Port* port = found != facts.values.end() ? &found->second : nullptr;
    const bool is_proven = port != nullptr && port->info.shape;
    all_fixed &= is_proven && all_known(*port->info.shape);
    const std::optional<Dims> declared = declared_port(output).info.shape;
    if (!is_proven || !declared || declared->rank() != port->info.shape->rank()) continue;
    edit_dims(output, [&](int axis, Proto& dim) {
      if (axis >= declared->rank()) return;
      const Dim size = (*port->info.shape)[axis];
      if (size.known()) assign_dim(dim, size.value());
      if (!port->dim_names[axis].empty()) assign_dim(dim, port->dim_names[axis]);
    });
  }
  Names notes;
  for (const DimChange& change : changes) {
    if (!all_fixed || !std::holds_alternative<std::string>(change.to)) continue;
    notes.insert(fmt::format(
        "no output's shape follows '{}': its old size may be built into a node such as Reshape",
        std::get<std::string>(change.to)));
  }
  for (const Problem& problem : facts.problems) {
    if (problem.kind == "node") notes.insert("with these dimensions, " + problem.message);
  }
  return notes;
}

}  // namespace sard::toolbox
