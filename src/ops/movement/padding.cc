#include "ops/movement/padding.h"

#include <algorithm>

#include "ops/common/element_width.h"

namespace sard::ops {

int64_t repeated_position(PadMode mode, int64_t position, int64_t length) {
  if (mode == PadMode::kEdge || length == 1) return position < 0 ? 0 : length - 1;
  const int64_t period = mode == PadMode::kWrap ? length : 2 * (length - 1);
  if (position < -period || position >= period) position %= period;
  if (position < 0) position += period;
  return position < length ? position : period - position;
}

void Padding::plan(const Shape& input, const Shape& output, const Shape& before, PadMode mode) {
  const Shape from_strides = contiguous_strides(input);
  const Shape to_strides = contiguous_strides(output);
  axes_ = {};
  from_offset_ = 0;
  mode_ = mode;
  nothing_kept_ = false;
  bool previous_untouched = false;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t added = std::max<int64_t>(before[axis], 0);
    const int64_t cropped = checked_sub(added, before[axis]);
    const int64_t kept = std::min(input[axis] - cropped, output[axis] - added);
    if (kept <= 0) {
      SARD_REQUIRE(mode == PadMode::kConstant,
                   "axis {} has no elements left to repeat; only mode 'constant' can pad it", axis);
      nothing_kept_ = true;
      return;
    }
    from_offset_ += cropped * from_strides[axis];
    Axis entry = {added,
                  kept,
                  output[axis] - added - kept,
                  from_strides[axis],
                  to_strides[axis],
                  cropped,
                  input[axis] - cropped - kept};
    const bool untouched = kept == input[axis] && kept == output[axis];
    if (untouched && previous_untouched) {
      entry.kept *= axes_.back().kept;
      axes_.pop_back();
    }
    axes_.push_back(entry);
    previous_untouched = untouched;
  }
  if (previous_untouched && axes_.rank() > 1) axes_.pop_back();
  if (axes_.empty()) axes_.push_back({0, 1, 0, 1, 1});
}

void Padding::run(const Tensor& input, const void* value, Tensor& output, Threads threads) const {
  dispatch_width(input.type(), [&]<class T>() {
    const T constant = value != nullptr ? *static_cast<const T*>(value) : T{};
    if (nothing_kept_) {
      std::fill_n(output.data<T>(), output.size(), constant);
    } else {
      fill_block(0, input.data<T>() + from_offset_, output.data<T>(), constant, threads);
    }
  });
}

template <class T>
void Padding::fill_block(int index, const T* from, T* to, const T& value, Threads threads) const {
  const Axis& axis = axes_[index];
  T* const kept = to + axis.before * axis.to_stride;
  if (index + 1 == axes_.rank()) {
    std::copy_n(from, axis.kept * axis.to_stride, kept);
  } else if (threads.count() == 1 || axis.kept < threads.count()) {
    for (int64_t slab = 0; slab < axis.kept; ++slab) {
      fill_block(index + 1, from + slab * axis.from_stride, kept + slab * axis.to_stride, value,
                 threads);
    }
  } else {
    threads.for_range(axis.kept, rows_per_task(axis.to_stride), [&](int64_t first, int64_t last) {
      for (int64_t slab = first; slab < last; ++slab) {
        fill_block(index + 1, from + slab * axis.from_stride, kept + slab * axis.to_stride, value,
                   Threads());
      }
    });
  }
  if (mode_ == PadMode::kReflect && axis.cropped_before + axis.cropped_after > 0)
    return reflect_input(index, from, to, value);
  fill_borders(axis, to, value);
}

// The reflection may reach slabs that are cropped, and so are not in the output.
template <class T>
void Padding::reflect_input(int index, const T* from, T* to, const T& value) const {
  const Axis& axis = axes_[index];
  const int64_t length = axis.cropped_before + axis.kept + axis.cropped_after;
  const auto reflect = [&](int64_t first, int64_t last) {
    for (int64_t position = first; position < last; ++position) {
      const int64_t source = repeated_position(mode_, axis.cropped_before + position, length);
      const T* slab = from + (source - axis.cropped_before) * axis.from_stride;
      T* target = to + (axis.before + position) * axis.to_stride;
      if (index + 1 == axes_.rank()) {
        std::copy_n(slab, axis.to_stride, target);
      } else {
        fill_block(index + 1, slab, target, value, Threads());
      }
    }
  };
  reflect(-axis.before, 0);
  reflect(axis.kept, axis.kept + axis.after);
}

// The borders repeat slabs of the output, whose inner axes are padded by now.
template <class T>
void Padding::fill_borders(const Axis& axis, T* to, const T& value) const {
  const int64_t slab = axis.to_stride;
  T* const kept = to + axis.before * slab;
  if (mode_ == PadMode::kConstant) {
    std::fill(to, kept, value);
    std::fill_n(kept + axis.kept * slab, axis.after * slab, value);
    return;
  }
  if (mode_ == PadMode::kReflect && slab == 1 && std::max(axis.before, axis.after) < axis.kept) {
    T* const end = kept + axis.kept - 1;
    for (int64_t step = 1; step <= axis.before; ++step) kept[-step] = kept[step];
    for (int64_t step = 1; step <= axis.after; ++step) end[step] = end[-step];
    return;
  }
  const auto repeat = [&](int64_t first, int64_t last) {
    for (int64_t position = first; position < last; ++position) {
      const int64_t source = repeated_position(mode_, position, axis.kept);
      if (slab == 1) {
        kept[position] = kept[source];
      } else {
        std::copy_n(kept + source * slab, slab, kept + position * slab);
      }
    }
  };
  repeat(-axis.before, 0);
  repeat(axis.kept, axis.kept + axis.after);
}

}  // namespace sard::ops
