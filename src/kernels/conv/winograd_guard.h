// Winograd's transforms mix all the pixels of a 6x6 tile, so an output's error follows the size of
// the whole tile and not that of its own terms. These figures let each tile be checked for whether
// the two are close enough. docs/numbers.md has the bound.
#pragma once

#include <optional>

#include "kernels/conv/convolution.h"

namespace sard::kernels {

// For each input channel, in units of an output's typical weight.
struct WinogradGuard {
  Array<float> credit;  // what a pixel of 1 adds, at least, to the magnitudes of any output's terms
  Array<float> hazard;  // how much a pixel of 1 can disturb any output
};

// Nothing for a 3x3 filter that does not look trained: its sums may be meant to be exact, or may
// leave out taps or channels.
std::optional<WinogradGuard> guard_winograd(const Filter& filter);

}  // namespace sard::kernels
