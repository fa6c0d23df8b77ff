// What the commands over sard/tools.h share.
#pragma once

#include <sard/tools.h>

#include "model_arguments.h"

namespace sard::cli {

// Calls a function whose last parameter receives a report.
template <class Function, class... Args>
Json call_tool(Function function, Args... args) {
  return Json::parse(Value(detail::create<SardValue>(function, args...)).string(0));
}

std::vector<const SardValue*> handles_of(const std::vector<Value>& values);

// The arguments of loading, for a tool that writes no model. The path is spelled as given.
void declare_loading(ModelArguments& model, Arguments& arguments,
                     const std::string& spelling = "MODEL",
                     const std::string& help = "The .onnx file");

// An entry for each of the model's inputs: see sard_model_input_demands.
Json input_demands(const ModelArguments& model);

// "ai.onnx.ml 3, com.example 1"
std::string opsets_text(const Json& opsets);

}  // namespace sard::cli
