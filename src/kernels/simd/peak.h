#pragma once

namespace sard::kernels {

// Measures the floating-point operations per second that one core reaches with nothing to load, on
// the active instruction set. Takes a few hundredths of a second.
double measure_peak();

}  // namespace sard::kernels
