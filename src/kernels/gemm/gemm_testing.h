#pragma once

#include "kernels/gemm/gemm.h"
#include "kernels/testing.h"

namespace sard::kernels {

// Calls body(scratch), and checks that it stays within what gemm_scratch_size has promised.
template <class Body>
void with_scratch(int64_t rows, const PackedMatrix& b, Threads threads, const Body& body) {
  constexpr int64_t kGuardBytes = 1 << 16;
  constexpr std::byte kUnwritten{0xFF};
  const int64_t size = gemm_scratch_size(rows, b, threads);
  const Array<std::byte> scratch(size + kGuardBytes, kUnwritten);
  body(scratch.data());
  EXPECT_EQ(std::count(&scratch[size], scratch.end(), kUnwritten), kGuardBytes);
}

}  // namespace sard::kernels
