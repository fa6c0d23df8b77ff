#include "toolbox/tidy.h"

#include "base/paths.h"
#include "onnx/document_writer.h"
#include "toolbox/constants.h"
#include "toolbox/declarations.h"
#include "toolbox/expand_calls.h"
#include "toolbox/prune.h"
#include "toolbox/report.h"

namespace sard::toolbox {
namespace {

Json count_parts(Document& document) {
  size_t nodes = 0;
  size_t weights = 0;
  onnx::for_each_graph(document, [&](GraphDocument& graph) {
    nodes += graph.nodes.size();
    weights += graph.initializers.size() + graph.sparse_initializers.size();
  });
  return {{"nodes", nodes},
          {"initializers", weights},
          {"functions", document.functions.size()},
          {"opsets", document.opsets.size()},
          {"bytes", document.to_proto().size()}};
}

Json opsets_json(const std::vector<Opset>& opsets) {
  Json list = Json::array();
  for (const Opset& opset : opsets)
    list.push_back({{"domain", opset.domain}, {"version", opset.version}});
  return list;
}

Json ports_json(const std::vector<Proto>& declarations, const Names& left_out) {
  Json list = Json::array();
  for (const Proto& declaration : declarations) {
    const Port port = declared_port(declaration);
    if (!left_out.contains(port.name))
      list.push_back({{"name", port.name}, {"type", type_text(port)}});
  }
  return list;
}

}  // namespace

std::string tidy(const std::filesystem::path& input,
                 const std::optional<std::filesystem::path>& output, const TidyOptions& options) {
  Document document(input);
  const onnx::ModelFiles originals(document);
  if (output) originals.require_other(*output);
  const std::string_view original = document.file->bytes();
  Json report = {{"before", count_parts(document)}};
  Names notes;
  std::vector<Opset> removed;
  if (options.inlines_functions) {
    // An import that nothing uses must not stand in a function's way.
    removed = remove_unused_opsets(document);
    notes = expand_calls(document);
  }
  cut_model(document, options.cut);
  change_dims(document, options.dims);
  remove_dead_parts(document);
  convert_constant_nodes(document);
  if (options.folds_constants || !options.dims.empty()) {
    const Survey facts = survey(document);
    if (!options.dims.empty()) notes.merge(settle_output_dims(document, facts, options.dims));
    if (options.folds_constants) {
      fold_constant_nodes(document, facts);
      for (const Problem& problem : facts.problems) {
        if (problem.kind != "node") notes.insert("not all was folded: " + problem.message);
      }
    }
    remove_dead_parts(document);
  }
  if (options.inlines_functions) expand_calls(document);  // The last call of one may have gone.
  std::ranges::move(remove_unused_opsets(document), std::back_inserter(removed));

  size_t position = 0;
  bool same = true;
  document.to_proto().write([&](std::string_view piece) {
    same = same && original.substr(position, piece.size()) == piece;
    position += piece.size();
  });
  report["after"] = count_parts(document);
  report["changed"] = !same || position != original.size();
  report["removed_opsets"] = opsets_json(removed);
  report["inputs"] = ports_json(document.graph.inputs, initializer_names(document.graph));
  report["outputs"] = ports_json(document.graph.outputs, {});
  report["notes"] = notes;
  report["files"] = Json::array();
  if (!output && !report["changed"]) return to_text(report);
  for (const std::filesystem::path& file :
       output ? onnx::write_document(std::move(document), *output, originals)
              : onnx::replace_document(std::move(document), originals)) {
    report["files"].push_back(utf8_of(file));
  }
  return to_text(report);
}

std::string check(const std::filesystem::path& path, const SessionOptions& options) {
  std::vector<Problem> problems;
  std::optional<Document> document;
  try {
    document.emplace(path, Document::Weights::kUnread);
    const Session session(path, options);
  } catch (const Error& error) {
    // These are faults of the call, and not of the model.
    if (error.code() == (document ? ErrorCode::kInvalidArgument : ErrorCode::kFile)) throw;
    if (document) problems = survey(document.emplace(path), options.custom_operators).problems;
    if (problems.empty()) problems.push_back({"structure", error.what()});
  }
  Json list = Json::array();
  for (const Problem& problem : problems)
    list.push_back({{"kind", problem.kind}, {"message", problem.message}});
  return to_text({{"ok", problems.empty()},
                  {"problems", std::move(list)},
                  {"unused_opsets", opsets_json(document ? remove_unused_opsets(*document)
                                                         : std::vector<Opset>())}});
}

}  // namespace sard::toolbox
