#include "ops/indexing/indices.h"

#include <algorithm>

#include "ops/common/element_width.h"

namespace sard::ops {
namespace {

template <class T>
void take_run(const T* from, std::span<const int64_t> positions, int64_t inner, T* to) {
  if (inner == 1) {
    for (const int64_t position : positions) *to++ = from[position];
  } else {
    for (const int64_t position : positions) to = std::copy_n(from + position * inner, inner, to);
  }
}

}  // namespace

void fail_index(int64_t index, int64_t length) {
  fail("index {} is out of range for an axis of length {}", index, length);
}

void check_indices(const Tensor& indices, int64_t length, int64_t* positions) {
  dispatch<int64_t, int32_t>(indices.type(), [&]<class T>() {
    for (const T index : indices.elements<T>()) *positions++ = checked_index(index, length);
  });
}

void take_slices(const Tensor& data, const AxisSplit& split, std::span<const int64_t> positions,
                 Tensor& output, Threads threads) {
  if (output.size() == 0) return;
  const int64_t count = std::ssize(positions);
  threads.for_range(split.outer * count, rows_per_task(split.inner), [&](int64_t at, int64_t end) {
    dispatch_width(data.type(), [&]<class T>() {
      for (int64_t outer = at / count; at < end; ++outer) {
        const int64_t first = at - outer * count;
        const int64_t taken = std::min(count - first, end - at);
        take_run(data.data<T>() + outer * split.length * split.inner,
                 positions.subspan(first, taken), split.inner, output.data<T>() + at * split.inner);
        at += taken;
      }
    });
  });
}

}  // namespace sard::ops
