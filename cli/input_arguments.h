// The arguments that give a model its inputs: files, or shapes for random values.
#pragma once

#include "image_arguments.h"

namespace sard::cli {

class InputArguments {
 public:
  void declare(Arguments& arguments);
  // In the model's order. A required input that has no file is random, or else is left out.
  std::vector<Value> values(const Session& session, bool random) const;
  // Refuses to let a file be written that is one of those given.
  void require_not_read(const std::filesystem::path& path) const;

 private:
  std::vector<Value> read_files(const Session& session) const;

  std::vector<std::string> files_;
  std::vector<std::string> dims_;
  std::vector<std::string> shapes_;
  int64_t seed_ = 0;
  ImageArguments images_;
};

}  // namespace sard::cli
