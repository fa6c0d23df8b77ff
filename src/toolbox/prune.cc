#include "toolbox/prune.h"

#include <unordered_map>

namespace sard::toolbox {
namespace {

using onnx::SideField;

// The names that the given ones depend on, and they themselves.
Names needed_names(const GraphDocument& graph, const Names& roots) {
  std::unordered_multimap<std::string_view, const NodeDocument*> producers;
  std::vector<std::string> pending(roots.begin(), roots.end());
  std::set<const NodeDocument*> reached;
  const auto reach = [&](const NodeDocument& node) {
    if (!reached.insert(&node).second) return;
    const Names read = names_read_by(node);
    pending.insert(pending.end(), read.begin(), read.end());
  };
  for (const NodeDocument& node : graph.nodes) {
    for (const std::string& output : node.outputs) producers.emplace(output, &node);
    if (node.outputs.empty()) reach(node);
  }
  Names needed;
  while (!pending.empty()) {
    const auto [name, is_new] = needed.insert(std::move(pending.back()));
    pending.pop_back();
    if (!is_new) continue;
    const auto [first, last] = producers.equal_range(*name);
    for (auto producer = first; producer != last; ++producer) reach(*producer->second);
  }
  return needed;
}

// Quantization annotations tie further weights to a value.
void keep_annotations(GraphDocument& graph, Names& needed) {
  Names kept = declared_names(graph.inputs);
  kept.insert(needed.begin(), needed.end());
  for (Proto& annotation : graph.fields.take_messages(SideField::kGraphAnnotation)) {
    if (!kept.contains(annotation.text(SideField::kAnnotationName))) continue;
    for (const Proto& entry : annotation.messages(SideField::kAnnotationParameter)) {
      needed.emplace(entry.text(onnx::EntryField::kValue));
    }
    graph.fields.add(SideField::kGraphAnnotation, std::move(annotation));
  }
}

// With `lists_weights`, an input that has an initializer is only that weight's declaration.
void prune_graph(GraphDocument& graph, Names roots, bool lists_weights) {
  Names removed = defined_names(graph);
  roots.merge(declared_names(graph.outputs));
  Names needed = needed_names(graph, roots);
  std::erase_if(graph.nodes, [&](const NodeDocument& node) {
    return !node.outputs.empty() &&
           std::ranges::none_of(node.outputs,
                                [&](const std::string& name) { return needed.contains(name); });
  });
  keep_annotations(graph, needed);
  if (lists_weights) {
    const Names weights = initializer_names(graph);
    std::erase_if(graph.inputs, [&](const Proto& input) {
      const std::string_view name = onnx::declared_name(input);
      return weights.contains(name) && !needed.contains(name);
    });
  }
  needed.merge(declared_names(graph.inputs));
  std::erase_if(graph.initializers,
                [&](const Proto& tensor) { return !needed.contains(onnx::tensor_name(tensor)); });
  std::erase_if(graph.sparse_initializers, [&](const Proto& tensor) {
    return !needed.contains(onnx::sparse_tensor_name(tensor));
  });
  for (const std::string& name : defined_names(graph)) removed.erase(name);
  std::erase_if(graph.hints,
                [&](const Proto& hint) { return removed.contains(onnx::declared_name(hint)); });
}

Names names_used_in_training(const Document& document) {
  Names names;
  for (const GraphHolder& training : document.training) {
    for (const GraphDocument& graph : training.graphs) names.merge(outer_names(graph));
    for (const uint32_t field :
         {SideField::kTrainingInitialBinding, SideField::kTrainingUpdateBinding}) {
      for (const Proto& binding : training.fields.messages(field)) {
        names.emplace(binding.text(onnx::EntryField::kKey));
      }
    }
  }
  return names;
}

std::vector<Opset> keep_opsets(std::vector<Proto>& opsets, Names used) {
  const auto is_used = [&](const Proto& opset) { return used.contains(onnx::opset_domain(opset)); };
  if (std::ranges::none_of(opsets, is_used)) used.emplace();
  if (!opsets.empty() && std::ranges::none_of(opsets, is_used))
    used.emplace(onnx::opset_domain(opsets[0]));
  // Of repeated imports the last stays, since that is the one that most engines heed.
  std::set<std::pair<std::string, int64_t>> seen;
  std::vector<Opset> removed;
  std::vector<Proto> kept;
  for (auto opset = opsets.rbegin(); opset != opsets.rend(); ++opset) {
    const std::string_view domain = onnx::opset_domain(*opset);
    const int64_t version = opset->integer(onnx::OpsetField::kVersion);
    if (is_used(*opset) && seen.emplace(opset->text(onnx::OpsetField::kDomain), version).second) {
      kept.push_back(*opset);
    } else {
      removed.push_back({domain.empty() ? "ai.onnx" : std::string(domain), version});
    }
  }
  opsets.assign(kept.rbegin(), kept.rend());
  std::ranges::reverse(removed);
  return removed;
}

}  // namespace

void remove_dead_parts(Document& document) {
  const auto prune = [&](GraphDocument& graph) {
    const bool is_main = &graph == &document.graph;
    prune_graph(graph, is_main ? names_used_in_training(document) : Names(),
                is_main && document.ir_version() < kFirstIrWithFreeInitializers);
  };
  onnx::for_each_graph(document.graph, prune);
  for (FunctionDocument& function : document.functions) onnx::for_each_graph(function.body, prune);
}

std::vector<Opset> remove_unused_opsets(Document& document) {
  Names used;
  const auto note_domains = [&](GraphDocument& graph) {
    for (const NodeDocument& node : graph.nodes) used.emplace(node.domain());
  };
  for (FunctionDocument& function : document.functions) {
    // A graph that is passed as an attribute is resolved against the function's imports.
    bool takes_graphs = false;
    onnx::for_each_graph(function.body, [&](GraphDocument& graph) {
      note_domains(graph);
      for (const NodeDocument& node : graph.nodes) {
        for (const GraphHolder& attribute : node.attributes) {
          const int64_t type = attribute.fields.integer(onnx::AttributeField::kType);
          takes_graphs |= attribute.fields.has(onnx::AttributeField::kReference) && type > 0 &&
                          type < std::ssize(onnx::kFieldOfAttributeType) &&
                          onnx::kFieldOfAttributeType[type] == onnx::AttributeField::kGraph;
        }
      }
    });
    if (!takes_graphs) keep_opsets(function.opsets, used);
    used.clear();
  }
  for (const FunctionDocument& function : document.functions) used.emplace(function.domain());
  onnx::for_each_graph(document, note_domains);
  return keep_opsets(document.opsets, used);
}

}  // namespace sard::toolbox
