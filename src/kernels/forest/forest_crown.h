// The first levels of a large tree, whose tests are few enough to make them all on a group of rows.
#pragma once

#include <array>
#include <cstdint>

namespace sard::kernels {

struct Crown {
  static constexpr int kLevels = 5;
  static constexpr int kExits = 1 << kLevels;

  struct Test {
    uint32_t column;
    uint32_t mask;
    uint32_t threshold;
  };

  // Test 1 is the root. A row that fails test t goes on to 2t, and one that passes to 2t + 1.
  std::array<Test, kExits> tests;
  std::array<uint32_t, kExits> exits;  // nodes, from the root
};

// Writes the exit that each of the kKeyGroup rows takes.
using CrownFunction = void (*)(const Crown& crown, const uint32_t* keys, uint32_t* exits);

CrownFunction crown_function();

}  // namespace sard::kernels
