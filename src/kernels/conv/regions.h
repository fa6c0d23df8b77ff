// Sorts output pixels by which of their taps lie inside the image, so that none multiplies padding.
#pragma once

#include <array>
#include <span>

#include "kernels/conv/window.h"

namespace sard::kernels {

// Neighbouring output pixels, counted through the whole batch.
struct Stretch {
  int64_t first;
  int64_t count;
};

// Taps that follow each other both in the filter and in the input.
struct TapRun {
  int64_t pixel;  // from the origin of an output pixel
  int64_t tap;
  int64_t count;
};

class Regions {
 public:
  static constexpr int64_t kMostPixels = 480;

  // Entries [begin, end) of the tables of pixels.
  struct Region {
    int64_t begin;
    int64_t end;
    const TapRun* runs;
    const TapRun* runs_end;
  };

  // In floats.
  static int64_t scratch_size(const Window& window);

  // The offsets count `inputs` and `outputs` floats for each pixel. Without `joins`, each run is
  // one tap.
  Regions(const Window& window, std::span<const Stretch> stretches, int64_t inputs, int64_t outputs,
          bool joins, float* scratch);

  std::span<const Region> regions() const { return {regions_.data(), count_}; }
  const int64_t* origins() const { return origins_.data(); }
  const int64_t* targets() const { return targets_.data(); }

 private:
  std::array<int64_t, kMostPixels> origins_;  // in the input
  std::array<int64_t, kMostPixels> targets_;  // in the output
  std::array<Region, kMostPixels> regions_;
  size_t count_ = 0;
};

// Of all the taps of all the pixels of one image, those that lie inside it.
double taps_inside(const Window& window);

}  // namespace sard::kernels
