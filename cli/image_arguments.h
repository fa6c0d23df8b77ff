// The arguments that say how an image file becomes an input.
#pragma once

#include "command.h"

namespace sard::cli {

class ImageArguments {
 public:
  static bool is_image(const std::filesystem::path& path);

  void declare(Arguments& arguments);
  Value read(const std::filesystem::path& path, const Port& port) const;

 private:
  std::string size_;
  std::string resize_ = "crop";
  std::string mean_ = "0";
  std::string deviation_ = "1";
  bool is_bgr_ = false;
};

}  // namespace sard::cli
