// Results that two sessions of one model need not agree on.
#pragma once

#include <string>
#include <string_view>

namespace sard::fuzz {

// Gives a seed to each random node that has none, so that two sessions draw the same numbers.
std::string with_random_seeds(std::string_view model);

// Whether a run as written gives a Loop or a Scan an empty scan output. Without iterations, its
// shape is whatever can be proven of the body, and the passes change what can.
bool makes_an_empty_scan_output(std::string_view model);

}  // namespace sard::fuzz
