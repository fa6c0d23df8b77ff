#include "tool_calls.h"

#include "text.h"

namespace sard::cli {

std::vector<const SardValue*> handles_of(const std::vector<Value>& values) {
  std::vector<const SardValue*> handles(values.size());
  std::ranges::transform(values, handles.begin(), &Value::handle);
  return handles;
}

void declare_loading(ModelArguments& model, Arguments& arguments, const std::string& spelling,
                     const std::string& help) {
  Arguments own;
  model.declare(own);
  for (Argument& argument : own) {
    if (argument.spelling == "MODEL") argument = {spelling, argument.target, help};
    if (!argument.spelling.starts_with("--save-optimized"))
      arguments.push_back(std::move(argument));
  }
}

Json input_demands(const ModelArguments& model) {
  return call_tool(sard_model_input_demands, model.path().c_str(),
                   model.settings().handle())["inputs"];
}

std::string opsets_text(const Json& opsets) {
  std::string text;
  for (const Json& opset : opsets) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", text_of(opset["domain"]),
                        text_of(opset["version"]));
  }
  return text;
}

}  // namespace sard::cli
