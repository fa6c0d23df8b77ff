#pragma once

#include <array>
#include <cstdint>

namespace sard::vulkan {

// Shaders see memory as 32-bit words.
inline constexpr int64_t kWordBytes = 4;
inline constexpr int kMaxBindings = 6;
inline constexpr int kMaxParameters = 32;  // words of push constants, which every device has

// Cooperative matrices that multiply float16 and sum in float. Each side is 8 or 16.
struct MatrixShape {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t threads = 0;  // of the subgroup that holds one

  explicit operator bool() const { return rows > 0; }
};

struct Limits {
  int64_t binding_words = 0;     // the most that a shader can see of one buffer
  int64_t alignment_words = 0;   // of a binding's start
  int64_t allocation_words = 0;  // the largest buffer
  int64_t shared_words = 0;      // of a workgroup
  std::array<uint32_t, 3> groups = {};
  int64_t loop_iterations = INT64_MAX;  // of all the loops of one thread
  double submission_work = 0;           // multiply-adds, after which another submission begins
  bool half_arithmetic = false;
  MatrixShape matrices;
};

}  // namespace sard::vulkan
