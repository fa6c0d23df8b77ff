// sard ops
#include "text.h"

namespace sard::cli {
namespace {

Json operator_json(size_t index) {
  const auto entries = [index](auto getter) {
    size_t count = 0;
    const SardEntry* first = getter(index, &count);
    return to_json(std::span(first, count));
  };
  const std::string_view domain = sard_operator_domain(index);
  return {{"domain", domain.empty() ? "ai.onnx" : domain},
          {"name", sard_operator_name(index)},
          {"since", sard_operator_since(index)},
          {"signature", sard_operator_signature(index)},
          {"attributes", entries(sard_operator_attributes)},
          {"types", entries(sard_operator_types)}};
}

// One line for each operator, with the first opset that it serves.
void print_summary(const Json& operators) {
  std::vector<Row> rows = {{"operator", "domain", "from opset"}};
  for (const Json& entry : operators) {
    const Row row = {text_of(entry["name"]), text_of(entry["domain"]), text_of(entry["since"])};
    if (row[0] != rows.back()[0] || row[1] != rows.back()[1]) rows.push_back(row);
  }
  print_columns(rows);
}

void print_details(const Json& entry) {
  fmt::print("{} ({}), from opset {}\n  {}\n", text_of(entry["name"]), text_of(entry["domain"]),
             text_of(entry["since"]), text_of(entry["signature"]));
  std::vector<Row> rows;
  for (const auto& type : entry["types"].items())
    rows.push_back({type.key(), text_of(type.value())});
  for (const auto& attribute : entry["attributes"].items()) {
    rows.push_back({"attribute " + attribute.key(), text_of(attribute.value())});
  }
  print_columns(rows, "  ");
}

class Ops final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.push_back({"[NAME]", &name_, "Show this operator's inputs, types and attributes"});
  }

  Json execute() override {
    Json operators = Json::array();
    for (size_t i = 0; i < sard_operator_count(); ++i) {
      if (name_.empty() || name_ == sard_operator_name(i)) operators.push_back(operator_json(i));
    }
    if (operators.empty()) refuse("there is no operator named '{}'; `sard ops` lists them", name_);
    return {{"operators", std::move(operators)}};
  }

  void print(const Json& report) const override {
    if (name_.empty()) return print_summary(report["operators"]);
    for (const Json& entry : report["operators"]) print_details(entry);
  }

 private:
  std::string name_;
};

const Registration<Ops> kOps("ops", "List the built-in operators");

}  // namespace
}  // namespace sard::cli
