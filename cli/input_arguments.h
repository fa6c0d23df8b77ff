// The arguments that give a model its inputs: files, or shapes for values that are made up.
#pragma once

#include <functional>

#include "image_arguments.h"
#include "input_sizes.h"
#include "model_arguments.h"

namespace sard::cli {

// In the model's order, and empty where an input is left out.
using Inputs = std::vector<Value>;

class InputArguments {
 public:
  void declare(Arguments& arguments);
  Inputs from_files(const Session& session) const;
  // Makes up the required inputs that have no file, and returns those that `run` accepts.
  Inputs completed(const ModelArguments& model, const Session& session,
                   const std::function<void(const Inputs&)>& run);
  // What was made up, for the key "invented" of a report; null if nothing was.
  const Json& invented() const { return invented_; }
  static void print_invented(const Json& report);
  // Refuses to let a file be written that is one of those given.
  void require_not_read(const std::filesystem::path& path) const;

 private:
  Inputs read_files(const Session& session) const;
  void invent(const Session& session, const Json& demands, const UsualSizes& usual, Inputs& values);

  std::vector<std::string> files_;
  std::vector<std::string> dims_;
  std::vector<std::string> shapes_;
  int64_t seed_ = 0;
  ImageArguments images_;
  Json invented_;
};

}  // namespace sard::cli
