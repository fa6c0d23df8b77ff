// The inputs of GroupQueryAttention, for the CPU's operator and the GPU's kernel.
#pragma once

#include <cstdint>

namespace sard::ops::group_query {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastKeys,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kAttentionBias,
  kSinks,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths,
};

}  // namespace sard::ops::group_query
