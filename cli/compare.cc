// sard compare
#include <cmath>

#include "base/folded_names.h"
#include "input_arguments.h"
#include "text.h"
#include "tool_calls.h"

namespace sard::cli {
namespace {

// Does what the argument of this spelling would.
void assign_argument(ModelArguments& model, const std::string& spelling, const std::string& value) {
  Arguments arguments;
  declare_loading(model, arguments);
  for (const Argument& argument : arguments) {
    if (!argument.spelling.starts_with(spelling) ||
        (argument.spelling != spelling && argument.spelling[spelling.size()] != ' ')) {
      continue;
    }
    if (!argument.choices.empty() && std::ranges::count(argument.choices, value) == 0)
      refuse("'{}' is no choice for {}", value, spelling);
    if (auto* const* list = std::get_if<std::vector<std::string>*>(&argument.target)) {
      (*list)->push_back(value);
    } else {
      *std::get<std::string*>(argument.target) = value;
    }
    return;
  }
  refuse(
      "--against takes optimize, device, precision, disable-pass, fix-dim or plugin, as in "
      "optimize=none");
}

std::string number_at(const Json& object, const char* key) {
  const Json number = object.value(key, Json());
  return number.is_number() ? fmt::format("{:.3g}", number.get<double>()) : "";
}

// Outputs that fold show the figures of the worst.
std::vector<Row> output_rows(const Json& outputs) {
  std::vector<std::string> names;
  std::vector<std::string> verdicts;
  for (const Json& output : outputs) {
    names.push_back(text_of(output["name"]));
    verdicts.push_back(text_of(output["same"]));
  }
  std::vector<Row> rows = {{"output", "largest difference", "of the largest value", ""}};
  for (const FoldedNames& fold : fold_names(names, verdicts)) {
    const Json& worst = outputs[std::ranges::max(fold.members, {}, [&](size_t index) {
      const Json error = outputs[index].value("error", Json());
      return error.is_number() ? error.get<double>() : HUGE_VAL;
    })];
    rows.push_back({fold.label, number_at(worst, "largest_difference"), number_at(worst, "error"),
                    worst["same"] ? "agrees" : text_of(worst["difference"])});
  }
  return rows;
}

class Compare final : public Command {
 public:
  void declare(Arguments& arguments) override {
    declare_loading(model_, arguments);
    arguments.insert(
        arguments.end(),
        {{"[OTHER]", &other_path_, "The second model (default: the same one)"},
         {"--against SETTING=VALUE", &settings_,
          "How the second is loaded, such as device=vulkan (default for one model: optimize=none)"},
         {"--rtol X", &rtol_, "The relative tolerance (default: 0.001)"},
         {"--atol X", &atol_, "The absolute tolerance (default: 0.0001)"}});
    inputs_.declare(arguments);
  }

  Json execute() override {
    ModelArguments other = model_;
    if (!other_path_.empty()) assign_argument(other, "MODEL", other_path_);
    if (other_path_.empty() && settings_.empty()) settings_ = {"optimize=none"};
    for (const std::string& setting : settings_) {
      const size_t sign = std::min(setting.find('='), setting.size() - 1);
      assign_argument(other, "--" + setting.substr(0, sign), setting.substr(sign + 1));
    }
    const Inputs inputs = [&] {
      const Session session = model_.load();
      return inputs_.completed(model_, session, [&](const Inputs& values) { session.run(values); });
    }();
    Json report = call_tool(sard_model_compare, model_.path().c_str(), model_.settings().handle(),
                            other.path().c_str(), other.settings().handle(),
                            handles_of(inputs).data(), inputs.size(), rtol_, atol_);
    report["invented"] = inputs_.invented();
    return report;
  }

  void print(const Json& report) const override {
    InputArguments::print_invented(report);
    std::vector<Row> rows = output_rows(report["outputs"]);
    print_columns(rows);
    fmt::print("\nThe first takes {} and the second {}, which is {:.2f} times as fast.\n",
               duration_text(report["first_ms"]), duration_text(report["second_ms"]),
               report["first_ms"].get<double>() / report["second_ms"].get<double>());
    const Json& first = report["first_difference"];
    if (report.contains("rounded_nodes") && !report["rounded_nodes"].empty()) {
      rows = {{"rounding only this", "gives an error of"}};
      for (const Json& node : report["rounded_nodes"])
        rows.push_back({text_of(node["node"]), number_at(node, "error")});
      fmt::print("\n");
      return print_columns(rows);
    }
    if (first.is_null()) return;
    fmt::print("\n{} '{}', from {}:\n  {}\n",
               first.value("is_gradual", false)
                   ? "The error grows step by step, as rounding does. It rises most at"
                   : "The first value that differs is",
               text_of(first["name"]), text_of(first["node"]), text_of(first["difference"]));
  }

 private:
  ModelArguments model_;
  InputArguments inputs_;
  std::string other_path_;
  std::vector<std::string> settings_;
  double rtol_ = 1e-3;
  double atol_ = 1e-4;
};

const Registration<Compare> kCompare("compare",
                                     "Time two models or two settings, and find where they differ");

}  // namespace
}  // namespace sard::cli
