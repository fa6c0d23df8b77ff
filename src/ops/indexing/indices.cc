#include "ops/indexing/indices.h"

#include <algorithm>

#include "ops/common/element_width.h"

namespace sard::ops {
namespace {

template <class T>
void take_run(const T* from, std::span<const int64_t> positions, int64_t inner, T* to) {
  if (inner == 1) {
    for (const int64_t position : positions) *to++ = from[position];
  } else if (inner <= 4) {
    for (const int64_t position : positions) {
      const T* slice = from + position * inner;
      to[0] = slice[0];
      to[1] = slice[1];
      to[inner - 2] = slice[inner - 2];
      to[inner - 1] = slice[inner - 1];
      to += inner;
    }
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

int check_element_indices(const Dims& data, const Dims& indices, int64_t axis) {
  SARD_REQUIRE(indices.rank() == data.rank(), "indices must have data's rank, {}, but has shape {}",
               data.rank(), indices);
  const int indexed = normalize_axis(axis, data.rank());
  for (int other = 0; other < data.rank(); ++other) {
    if (other == indexed || !indices[other].known() || !data[other].known()) continue;
    SARD_REQUIRE(indices[other].value() <= data[other].value(),
                 "indices of shape {} is longer than data of shape {} on axis {}", indices, data,
                 other);
  }
  return indexed;
}

void for_each_index_run(const Shape& data, const Shape& indices, int axis, int64_t first,
                        int64_t last, FunctionRef<void(IndexRun)> body) {
  if (first == last) return;
  const int inmost = data.rank() - 1;
  Shape strides = contiguous_strides(data);
  const int64_t index_stride = std::exchange(strides[axis], 0);
  Shape place = data;
  int64_t rest = first;
  for (int outer = inmost; outer >= 0; --outer) {
    place[outer] = rest % indices[outer];
    rest /= indices[outer];
  }
  while (first < last) {
    int64_t base = 0;
    for (int outer = 0; outer <= inmost; ++outer) base += place[outer] * strides[outer];
    const int64_t count = std::min(indices[inmost] - place[inmost], last - first);
    body({first, count, base, strides[inmost], index_stride, data[axis]});
    first += count;
    place[inmost] = 0;
    for (int outer = inmost - 1; outer >= 0 && ++place[outer] == indices[outer]; --outer) {
      place[outer] = 0;
    }
  }
}

Dims selected_by_tuples(const Dims& data, const Dims& indices, int64_t batch_axes) {
  SARD_REQUIRE(batch_axes >= 0 && batch_axes < std::min(data.rank(), indices.rank()),
               "data and indices must each have more than {} axes, but have shapes {} and {}",
               batch_axes, data, indices);
  const int64_t coordinates = indices.back().value();
  SARD_REQUIRE(coordinates <= data.rank() - batch_axes,
               "each index has {} coordinates, but data has {} axes to index", coordinates,
               data.rank() - batch_axes);
  Dims selected = indices.slice(0, indices.rank() - 1);
  for (int axis = 0; axis < batch_axes; ++axis) {
    selected[axis] = unify(data[axis], indices[axis], "the batch dimensions of data and indices");
  }
  selected.append(data.from(static_cast<int>(batch_axes + coordinates)));
  return selected;
}

void locate_tuples(const Shape& data, const Tensor& indices, int batch_axes,
                   std::span<int64_t> positions) {
  const Shape lengths =
      data.slice(batch_axes, batch_axes + static_cast<int>(indices.shape().back()));
  const int64_t per_batch = product(indices.shape(), batch_axes, indices.rank() - 1);
  dispatch<int64_t, int32_t>(indices.type(), [&]<class T>() {
    const T* index = indices.data<T>();
    for (int64_t batch = 0; batch * per_batch < std::ssize(positions); ++batch) {
      for (int64_t& position : positions.subspan(batch * per_batch, per_batch)) {
        int64_t slice = batch;
        for (const int64_t length : lengths)
          slice = slice * length + checked_index(*index++, length);
        position = slice;
      }
    }
  });
}

void take_slices(const Tensor& data, const Lines& split, std::span<const int64_t> positions,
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
