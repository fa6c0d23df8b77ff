#include "kernels/movement/transpose.h"

#include <cstring>

#include "kernels/testing.h"

namespace sard::kernels {
namespace {

void check_transpose(int64_t rows, int64_t columns, int64_t gap, int64_t width) {
  const int64_t from_stride = columns + gap;
  const int64_t to_stride = rows + gap;
  std::minstd_rand generator(rows * 1000 + columns);
  std::vector<uint8_t> from(rows * from_stride * width);
  for (uint8_t& byte : from) byte = static_cast<uint8_t>(generator());
  std::vector<uint8_t> expected(columns * to_stride * width, 0xAB);
  std::vector<uint8_t> actual = expected;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(&expected[(column * to_stride + row) * width],
                  &from[(row * from_stride + column) * width], width);
    }
  }
  transpose_2d(from.data(), from_stride, actual.data(), to_stride, rows, columns, width);
  EXPECT_TRUE(actual == expected) << rows << "x" << columns << ", gap " << gap << ", width "
                                  << width;
}

TEST(Transpose, MovesEveryElementAndNothingElse) {
  const int64_t sizes[] = {0, 1, 2, 3, 4, 5, 7, 8, 9, 16, 33, 67, 130};
  for_each_isa([&] {
    for (const int64_t width : {1, 2, 4, 8, 16}) {
      for (const int64_t rows : sizes) {
        for (const int64_t columns : sizes) {
          check_transpose(rows, columns, 0, width);
          check_transpose(rows, columns, 3, width);
        }
      }
    }
  });
}

}  // namespace
}  // namespace sard::kernels
