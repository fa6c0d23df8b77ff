#include "ops/fused/byte_broadcast.h"

namespace sard::ops {

ByteBroadcast::ByteBroadcast(const Shape& output, const Shape& left, const Shape& right)
    : size_(product(output)) {
  std::array<int64_t, 2> sizes = {1, 1};
  for (int back = 1; back <= output.rank(); ++back) {
    const int64_t extent = output[output.rank() - back];
    if (extent == 1) continue;
    const auto has_axis = [&](const Shape& shape) {
      return back <= shape.rank() && shape[shape.rank() - back] != 1;
    };
    const std::array moves = {has_axis(left), has_axis(right)};
    if (extents_.empty() || moves != std::array{strides_[0].back() != 0, strides_[1].back() != 0}) {
      extents_.push_back(1);
      for (const int side : {0, 1}) strides_[side].push_back(moves[side] ? sizes[side] : 0);
    }
    extents_.back() *= extent;
    for (const int side : {0, 1}) sizes[side] *= moves[side] ? extent : 1;
  }
  while (extents_.rank() < 2) {
    extents_.push_back(1);
    for (Shape& strides : strides_) strides.push_back(0);
  }
}

void ByteBroadcast::run(const kernels::ByteArithmetic& arithmetic, const uint8_t* left,
                        const uint8_t* right, uint8_t* output, Threads threads) const {
  threads.for_range(size_, kStreamingGrain, [&](int64_t first, int64_t last) {
    while (first < last) {
      kernels::ByteRows rows[] = {{left, strides_[0][0] == 0, strides_[0][1]},
                                  {right, strides_[1][0] == 0, strides_[1][1]}};
      for (int64_t axis = 0, rest = first; rest > 0; rest /= extents_[axis++]) {
        for (const int side : {0, 1})
          rows[side].data += rest % extents_[axis] * strides_[side][axis];
      }
      const int64_t width = extents_[0];
      const int64_t count = std::min(last - first, width - first % width);
      const int64_t height = count < width ? 1
                                           : std::min((last - first) / width,
                                                      extents_[1] - first / width % extents_[1]);
      kernels::combine_bytes(arithmetic, rows[0], rows[1], output + first, height, count);
      first += height * count;
    }
  });
}

}  // namespace sard::ops
