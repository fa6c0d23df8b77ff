// The highest scores in a classifier's output.
#pragma once

#include "command.h"

namespace sard::cli {

class TopClasses {
 public:
  void declare(Arguments& arguments);
  // Gives "top" to the reports of the outputs that hold scores, if that was asked for.
  void add_to(Json& outputs, const std::vector<Value>& results) const;
  static void print(const Json& top);

 private:
  int64_t count_ = 0;
  std::string labels_path_;
  bool softmax_ = false;
};

}  // namespace sard::cli
