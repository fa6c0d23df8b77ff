// What the engine can work out about a model, even one that it cannot run.
#pragma once

#include <map>

#include "ir/model.h"
#include "session/custom_operators.h"
#include "toolbox/names.h"

namespace sard::toolbox {

struct Problem {
  std::string kind;  // "structure", "weight", "operator" or "node"
  std::string message;
};

struct Survey {
  std::vector<Problem> problems;
  // The values of the main graph, with what is proven of them. `default_value` holds a constant.
  std::map<std::string, Port, std::less<>> values;

  // What is proven of a value, completed by what the model declares. Either may be nothing.
  Port complete(const std::string& name,
                const std::map<std::string, Port, std::less<>>& declared) const;
};

// Analyses and folds as the loader does, but passes over each faulty part.
Survey survey(Document document, const CustomOperators& custom_operators = {});

}  // namespace sard::toolbox
