#include "toolbox/view.h"

#include <unordered_map>

#include "base/output_file.h"
#include "base/paths.h"
#include "onnx/document_writer.h"
#include "toolbox/compare.h"
#include "toolbox/constants.h"
#include "toolbox/outline.h"

namespace sard::toolbox {
namespace {

// A session knows nodes by their names, which a fused node inherits from its main part.
class NamedNodes {
 public:
  explicit NamedNodes(Document document) : document_(std::move(document)) {
    FreshNames fresh(document_);
    for (size_t index = 0; index < document_.graph.nodes.size(); ++index) {
      NodeDocument& node = document_.graph.nodes[index];
      if (!node.name().empty() && positions_.emplace(node.name(), index).second) continue;
      node.fields.set(onnx::NodeField::kName, fresh.take(std::string(node.op_type())));
      positions_.emplace(node.name(), index);
      renamed_ = true;
    }
  }

  Session load(SessionOptions options) const {
    if (!renamed_) return {document_.path, options};
    options.external_data_folder = onnx::folder_of(document_.path);
    const std::string bytes = document_.to_proto().encoded();
    return {std::as_bytes(std::span(bytes)), options};
  }

  // The nodes of a function are named "call/node", and count towards their call.
  std::optional<size_t> find(std::string name) const {
    while (!positions_.contains(name)) {
      const size_t slash = name.rfind('/');
      if (slash == std::string::npos) return std::nullopt;
      name.resize(slash);
    }
    return positions_.at(name);
  }

 private:
  Document document_;
  std::unordered_map<std::string, size_t> positions_;
  bool renamed_ = false;
};

// Each step counts with its quickest run. Returns the time of all steps.
double add_times(const NamedNodes& named, SessionOptions options,
                 std::span<const Value* const> inputs, Json& nodes) {
  constexpr int kRuns = 5;
  options.profiles = true;
  const Session session = named.load(std::move(options));
  run_session(session, inputs);
  std::map<std::pair<std::string, std::string>, double> quickest;
  for (int run = 0; run < kRuns; ++run) {
    session.take_profile();
    run_session(session, inputs);
    decltype(quickest) times;
    for (const Json& event : Json::parse(session.take_profile())) {
      times[{event["name"], event["args"]["op_name"]}] += event["dur"].get<double>() / 1e3;
    }
    for (const auto& [step, time] : times) {
      double& best = quickest.try_emplace(step, time).first->second;
      best = std::min(best, time);
    }
  }
  double total = 0;
  for (const auto& [step, time] : quickest) {
    total += time;
    const std::string& label = step.first;  // "node 'fc1' (Gemm)"
    const size_t start = label.find('\'') + 1;
    const std::optional<size_t> index =
        start > 0 ? named.find(label.substr(start, label.rfind("' (") - start)) : std::nullopt;
    if (!index) continue;
    Json& node = nodes[*index];
    node["ms"] = node.value("ms", 0.0) + time;
    node["runs_as"].push_back(step.second);
  }
  return total;
}

void add_placement(const NamedNodes& named, const SessionOptions& options, Json& nodes) {
  const Session session = named.load(options);
  for (const vulkan::NodePlacement& placed : session.device().placement()) {
    const std::optional<size_t> index = named.find(placed.node);
    if (!index) continue;
    Json& node = nodes[*index];
    node["runs_as"].push_back(placed.op);
    // A node that became several shows the part that keeps it off the device.
    if (node.value("device", "") != "cpu")
      node.update({{"device", placed.on_device ? "vulkan" : "cpu"}, {"reason", placed.reason}});
  }
}

// No name can then end the element that holds the data.
std::string without_markup(std::string_view json) {
  std::string text;
  for (const char letter : json) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  return text;
}

}  // namespace

std::string view(const std::filesystem::path& path, const std::filesystem::path& page,
                 const SessionOptions& options, Colouring colouring,
                 std::span<const Value* const> inputs) {
  Document document(path);
  onnx::ModelFiles(document).require_other(page);
  OutputFile file(page);
  convert_constant_nodes(document);
  constexpr std::array kColourings = {"operator", "time", "placement"};
  Json data = {{"file", utf8_of(path.filename())},
               {"colouring", kColourings[static_cast<size_t>(colouring)]},
               {"graphs", outline(document, survey(document, options.custom_operators))}};
  Json& nodes = data["graphs"][0]["nodes"];
  Json report = {
      {"file", utf8_of(page)}, {"graphs", data["graphs"].size()}, {"nodes", nodes.size()}};
  if (colouring == Colouring::kPlacement) add_placement(NamedNodes(document), options, nodes);
  if (colouring == Colouring::kTime) {
    const double total = add_times(NamedNodes(document), options, inputs, nodes);
    report["ms"] = data["ms"] = total;
  }
  file.append(kPageHead);
  file.append(without_markup(to_text(data)));
  file.append(kPageTail);
  file.commit();
  return to_text(report);
}

}  // namespace sard::toolbox
