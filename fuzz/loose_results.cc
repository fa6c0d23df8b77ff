#include "loose_results.h"

#include <algorithm>

#include "harness.h"
#include "message_tree.h"
#include "onnx/fields.h"

namespace sard::fuzz {
namespace {

using namespace onnx;

constexpr std::string_view kProbeName = "scan_output_probe";

Field text(uint32_t number, std::string_view bytes) {
  return {number, Kind::kBytes, 0, std::string(bytes)};
}

const std::string& operator_of(Field& node) {
  return node.child(NodeField::kOpType, Kind::kBytes).bytes;
}

Field* find_attribute(Field& node, std::string_view name) {
  for (Field* attribute : node.all(NodeField::kAttribute)) {
    if (attribute->child(AttributeField::kName, Kind::kBytes).bytes == name) return attribute;
  }
  return nullptr;
}

// Inner messages go first, because adding to a message moves its children.
template <class Change>
std::string change_each(std::string_view model, Kind kind, Change change) {
  std::optional<Field> tree = parse_model(model);
  if (!tree) return std::string(model);
  const std::vector<Field*> messages = tree->descendants(kind);
  std::for_each(messages.rbegin(), messages.rend(), [&](Field* message) { change(*message); });
  return serialize(*tree);
}

void add_seed_if_random(Field& node) {
  const std::string op = operator_of(node);
  // Only the Dropout that has a training_mode input takes a seed.
  const bool is_dropout = op == "Dropout" && node.all(NodeField::kInput).size() == 3;
  if (!is_dropout && !op.starts_with("Random") && op != "Bernoulli" && op != "Multinomial") return;
  if (find_attribute(node, "seed") != nullptr) return;
  const Field name = text(AttributeField::kName, "seed");
  const Field value = is_dropout ? Field{AttributeField::kInt, Kind::kVarint}
                                 : Field{AttributeField::kFloat, Kind::kFixed32};
  node.children.push_back({NodeField::kAttribute, Kind::kAttribute, 0, "", {name, value}});
}

// They follow the states, which are the body's inputs less two, or less those that are scanned.
std::vector<std::string> scan_outputs_of(Field& node) {
  Field* body = find_attribute(node, "body");
  Field* scanned = find_attribute(node, "num_scan_inputs");
  if (body == nullptr || (scanned == nullptr && operator_of(node) != "Loop")) return {};
  int64_t states_left =
      std::ssize(body->child(AttributeField::kGraph, Kind::kGraph).all(GraphField::kInput)) -
      (scanned != nullptr ? scanned->child(AttributeField::kInt, Kind::kVarint).bits : 2);
  std::vector<std::string> names;
  for (const Field* output : node.all(NodeField::kOutput)) {
    if (states_left-- <= 0 && !output->bytes.empty()) names.push_back(output->bytes);
  }
  return names;
}

// Each divides a scan output's size by itself, which fails if it is zero.
void add_probes(Field& graph) {
  const auto add_node = [&](std::vector<Field> fields) {
    graph.children.push_back({GraphField::kNode, Kind::kNode, 0, "", std::move(fields)});
  };
  std::vector<std::string> outputs;
  for (Field* node : graph.all(GraphField::kNode)) {
    std::ranges::copy(scan_outputs_of(*node), std::back_inserter(outputs));
  }
  for (const std::string& output : outputs) {
    const std::string size = output + " size";
    add_node({text(NodeField::kOpType, "Size"), text(NodeField::kInput, output),
              text(NodeField::kOutput, size)});
    add_node({text(NodeField::kOpType, "Div"), text(NodeField::kName, kProbeName),
              text(NodeField::kInput, size), text(NodeField::kInput, size)});
  }
}

}  // namespace

std::string with_random_seeds(std::string_view model) {
  return change_each(model, Kind::kNode, add_seed_if_random);
}

bool makes_an_empty_scan_output(std::string_view model) {
  const std::string probed = change_each(model, Kind::kGraph, add_probes);
  const std::string error = load_and_run(bytes_of(probed), {.level = SARD_OPTIMIZE_NONE}).message;
  return error.find(kProbeName) != std::string::npos && error.ends_with("divided by zero");
}

}  // namespace sard::fuzz
