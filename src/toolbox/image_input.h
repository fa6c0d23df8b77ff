// Makes a model's input from an image file.
#pragma once

#include <array>
#include <filesystem>

#include "tensor/value.h"

namespace sard::toolbox {

struct ImageOptions {
  int64_t height = 0;  // 0: the input's, or else the image's
  int64_t width = 0;
  int64_t short_side = 0;  // to which the image is scaled before it is cropped; 0: just enough
  bool stretches = false;  // instead of cropping
  bool is_bgr = false;
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> deviation = {1, 1, 1};
};

// The input's shape decides the layout, and its type whether pixels are scaled to [0, 1] and
// normalized, or stay whole numbers.
Tensor read_image(const std::filesystem::path& path, const ValueInfo& input,
                  const ImageOptions& options);

}  // namespace sard::toolbox
