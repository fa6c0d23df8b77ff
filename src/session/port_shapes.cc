#include "session/port_shapes.h"

#include <algorithm>

#include "passes/framework/analysis.h"

namespace sard {
namespace {

void fix_labelled_dims(Dims& shape, std::span<const std::string> labels,
                       const std::map<std::string, int64_t>& sizes) {
  for (int axis = 0; axis < std::min<int64_t>(shape.rank(), std::ssize(labels)); ++axis) {
    const auto size = sizes.find(labels[axis]);
    if (size != sizes.end() && !shape[axis].known()) shape[axis] = size->second;
  }
}

// An input's dimension in the graph, and its name in the file.
struct NamedDim {
  Dim* dim;
  std::string_view name;
};

std::vector<NamedDim> named_input_dims(Model& model) {
  std::vector<NamedDim> named;
  for (size_t index = 0; index < model.inputs.size(); ++index) {
    std::optional<Dims>& shape = model.graph.value(model.graph.inputs()[index]).info.shape;
    const std::vector<std::string>& names = model.inputs[index].dim_names;
    for (int axis = 0; shape && axis < std::min<int64_t>(shape->rank(), std::ssize(names));
         ++axis) {
      Dim& dim = (*shape)[axis];
      if (dim.is_symbol() && !names[axis].empty()) named.push_back({&dim, names[axis]});
    }
  }
  return named;
}

// Returns whether every dimension that an output has is now a number or named.
bool fill_output_shapes(Model& model, std::span<const NamedDim> named) {
  std::map<int64_t, std::string_view> name_of_symbol;
  for (const NamedDim& input : named) name_of_symbol.emplace(input.dim->symbol_id(), input.name);
  bool complete = true;
  for (size_t index = 0; index < model.outputs.size(); ++index) {
    Port& port = model.outputs[index];
    const std::optional<Dims>& proven = model.graph.value(model.graph.outputs()[index]).info.shape;
    if (!proven || (port.info.shape && port.info.shape->rank() != proven->rank())) continue;
    if (!port.info.shape) {
      port.info.shape = proven;
      std::ranges::fill(*port.info.shape, Dim());
    }
    port.dim_names.resize(proven->rank());
    for (int axis = 0; axis < proven->rank(); ++axis) {
      const Dim found = (*proven)[axis];
      Dim& dim = (*port.info.shape)[axis];
      if (found.known() && !dim.known()) dim = found;
      if (dim.known() || !port.dim_names[axis].empty()) continue;
      const auto name = name_of_symbol.find(found.symbol_id());
      complete &= name != name_of_symbol.end();
      if (name != name_of_symbol.end()) port.dim_names[axis] = name->second;
    }
  }
  return complete;
}

// The passes must not trust that dimensions of one name are equal, but a description may.
void fill_by_trusting_names(Model& model, std::span<const NamedDim> named, PassContext& context) {
  std::map<std::string_view, Dim> first_of_name;
  std::vector<Dim> own_symbols;
  for (const NamedDim& input : named) {
    own_symbols.push_back(*input.dim);
    *input.dim = first_of_name.emplace(input.name, *input.dim).first->second;
  }
  if (first_of_name.size() == named.size()) return;
  analyze(model.graph, context);
  fill_output_shapes(model, named);
  for (size_t index = 0; index < named.size(); ++index) *named[index].dim = own_symbols[index];
  analyze(model.graph, context);
}

}  // namespace

void fix_input_dims(Model& model, const FixedDims& fixed) {
  for (Port& port : model.inputs) {
    if (!port.info.shape) continue;
    fix_labelled_dims(*port.info.shape, port.dim_names, fixed.by_name);
    fix_labelled_dims(*port.info.shape, port.dim_denotations, fixed.by_denotation);
  }
}

void complete_outputs(Model& model, PassContext& context) {
  for (size_t index = 0; index < model.outputs.size(); ++index) {
    Type& type = model.outputs[index].info.type;
    const bool declared_optional = type.optional;
    type = model.graph.value(model.graph.outputs()[index]).info.type;
    type.optional |= declared_optional;
  }
  const std::vector<NamedDim> named = named_input_dims(model);
  if (!fill_output_shapes(model, named)) fill_by_trusting_names(model, named, context);
}

}  // namespace sard
