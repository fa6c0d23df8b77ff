// Adds elements to, or removes them from, both ends of each axis.
#pragma once

#include "base/threads.h"
#include "tensor/tensor.h"

namespace sard::ops {

enum class PadMode { kConstant, kReflect, kEdge, kWrap };

// The position in [0, length) that a position outside it repeats.
int64_t repeated_position(PadMode mode, int64_t position, int64_t length);

class Padding {
 public:
  // `before` is what each axis gains at its start; a negative amount crops. As in PyTorch, kWrap
  // repeats what is kept, and kReflect the whole input. The output must not be empty.
  void plan(const Shape& input, const Shape& output, const Shape& before, PadMode mode);

  // `value` points to the element that kConstant pads with; null stands for zero.
  void run(const Tensor& input, const void* value, Tensor& output, Threads threads) const;

 private:
  // Strides count elements.
  struct Axis {
    int64_t before;
    int64_t kept;
    int64_t after;
    int64_t from_stride;
    int64_t to_stride;
    int64_t cropped_before = 0;
    int64_t cropped_after = 0;
  };

  template <class T>
  void fill_block(int index, const T* from, T* to, const T& value, Threads threads) const;
  template <class T>
  void reflect_input(int index, const T* from, T* to, const T& value) const;
  template <class T>
  void fill_borders(const Axis& axis, T* to, const T& value) const;

  // Neighbouring untouched axes are merged, and untouched innermost ones are the last one's stride.
  AxisList<Axis> axes_;
  int64_t from_offset_ = 0;
  PadMode mode_ = PadMode::kConstant;
  bool nothing_kept_ = false;
};

}  // namespace sard::ops
