// sard info
#include "model_arguments.h"
#include "text.h"

namespace sard::cli {
namespace {

Json dims_json(const Port& port) {
  if (!port.shape) return nullptr;
  Json shape = Json::array();
  for (const Dimension& dim : *port.shape) {
    shape.push_back(dim.size >= 0 ? Json(dim.size) : dim.name.empty() ? Json() : Json(dim.name));
  }
  return shape;
}

Json ports_json(const std::vector<Port>& ports, bool with_default) {
  Json list = Json::array();
  for (const Port& port : ports) {
    if (port.has_default != with_default) continue;
    list.push_back({{"name", port.name}, {"type", port.type_text}, {"shape", dims_json(port)}});
  }
  return list;
}

Json numbers_json(std::span<const SardEntry> entries) {
  Json object = Json::object();
  for (const SardEntry& entry : entries) {
    object[*entry.key != '\0' ? entry.key : "ai.onnx"] = std::stoll(entry.value);
  }
  return object;
}

void print_section(std::string_view title, const std::vector<Row>& rows) {
  if (rows.empty()) return;
  fmt::print("\n{}\n", title);
  print_columns(rows, "  ");
}

std::vector<Row> port_rows(const Json& ports) {
  std::vector<Row> rows;
  for (const Json& port : ports) {
    rows.push_back({text_of(port["name"]), text_of(port["type"]),
                    port["shape"].is_null() ? "" : shape_text(port["shape"])});
  }
  return folded(rows);
}

// Some models keep whole vocabularies in their metadata.
std::vector<Row> entry_rows(const Json& object) {
  constexpr size_t kLongestText = 100;
  std::vector<Row> rows;
  for (const auto& entry : object.items()) {
    std::string text = text_of(entry.value());
    if (text.size() > kLongestText) text = text.substr(0, kLongestText) + "...";
    if (!text.empty()) rows.push_back({printable(entry.key()), text});
  }
  return rows;
}

Json placement_json(const Session& session) {
  Json list = Json::array();
  for (const Placement& node : session.placement()) {
    list.push_back(
        {{"node", node.node}, {"op", node.op}, {"device", node.device}, {"reason", node.reason}});
  }
  return list;
}

std::vector<Row> placement_rows(const Json& nodes) {
  std::vector<Row> rows;
  for (const Json& node : nodes) {
    rows.push_back({text_of(node["device"]), text_of(node["op"]), text_of(node["node"]),
                    text_of(node["reason"])});
  }
  return rows;
}

class Info final : public Command {
 public:
  void declare(Arguments& arguments) override {
    model_.declare(arguments);
    arguments.push_back({"--placement", &shows_placement_,
                         "Load the model, and show where each node runs and why"});
  }

  Json execute() override {
    const ModelInfo model(model_.path());
    Json header = to_json(model.table(SARD_TABLE_HEADER));
    for (const char* key : {"ir_version", "model_version"}) {
      header[key] = std::stoll(header[key].get<std::string>());
    }
    Json report = {{"header", header},
                   {"opsets", numbers_json(model.table(SARD_TABLE_OPSETS))},
                   {"inputs", ports_json(model.inputs(), false)},
                   {"outputs", ports_json(model.outputs(), false)},
                   {"overridable_initializers", ports_json(model.inputs(), true)},
                   {"metadata", to_json(model.table(SARD_TABLE_PROPERTIES))},
                   {"nodes", numbers_json(model.table(SARD_TABLE_NODES))}};
    if (shows_placement_) report["placement"] = placement_json(model_.load());
    return report;
  }

  void print(const Json& report) const override {
    print_columns(entry_rows(report["header"]));
    print_section("opsets", entry_rows(report["opsets"]));
    print_section("inputs", port_rows(report["inputs"]));
    print_section("outputs", port_rows(report["outputs"]));
    print_section("overridable initializers", port_rows(report["overridable_initializers"]));
    print_section("metadata", entry_rows(report["metadata"]));
    print_section("nodes", entry_rows(report["nodes"]));
    if (shows_placement_) print_section("placement", placement_rows(report["placement"]));
  }

 private:
  ModelArguments model_;
  bool shows_placement_ = false;
};

const Registration<Info> kInfo("info", "Describe a model's inputs, outputs, metadata and nodes");

}  // namespace
}  // namespace sard::cli
