// The values by which two models can be compared, node after node.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace sard::toolbox {

struct ComputedValue {
  std::string name;
  std::string node;
  // Of what the next nodes see. Quantizing may clip a value, in place of a Relu that was removed.
  std::string fetched_name;
};

struct ComputedValues {
  std::vector<ComputedValue> values;  // in the file's order, which is that of computing them
  double rounding = 0;  // the relative error that its narrowest type gives a value; 0 for float
};

ComputedValues computed_values(const std::filesystem::path& path);

}  // namespace sard::toolbox
