#include "ops/common/window.h"

#include <algorithm>

namespace sard::ops {
namespace {

const Ints& ints_at_least(const Attributes& attributes, std::string_view name, int64_t least) {
  const Ints& values = attributes.get_ints(name);
  for (const int64_t value : values) {
    SARD_REQUIRE(value >= least, "attribute '{}' holds {}, but must be at least {}", name, value,
                 least);
  }
  return values;
}

void require_length(const Ints& values, std::string_view name, int length) {
  SARD_REQUIRE(values.empty() || std::ssize(values) == length,
               "attribute '{}' has {} entries, but the input's spatial axes call for {}", name,
               values.size(), length);
}

WindowAttributes::AutoPad parse_auto_pad(const Attributes& attributes) {
  if (attributes.get_string("auto_pad", "").empty()) return WindowAttributes::AutoPad::kNotSet;
  return attributes.get_choice<WindowAttributes::AutoPad>(
      "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

// Kernels may work out the positions of a few more outputs than there are.
kernels::WindowAxis with_room_to_overshoot(const kernels::WindowAxis& axis) {
  checked_add(checked_mul(checked_add(axis.output, 16), axis.stride), window_extent(axis));
  return axis;
}

}  // namespace

int64_t window_extent(const kernels::WindowAxis& axis) {
  return checked_add(checked_mul(axis.kernel - 1, axis.dilation), 1);
}

WindowAttributes::WindowAttributes(const Attributes& attributes)
    : kernel_shape_(ints_at_least(attributes, "kernel_shape", 1)),
      strides_(ints_at_least(attributes, "strides", 1)),
      dilations_(ints_at_least(attributes, "dilations", 1)),
      pads_(ints_at_least(attributes, "pads", 0)),
      auto_pad_(parse_auto_pad(attributes)),
      ceil_mode_(attributes.get_flag("ceil_mode")) {}

void WindowAttributes::check(int rank, const Dims& kernel) const {
  SARD_REQUIRE(rank > 0 && kernel.rank() == rank,
               "the input has {} spatial axes and the kernel {}, but both need the same number, "
               "and at least one",
               rank, kernel.rank());
  SARD_REQUIRE(kernel_shape_.empty() || may_be_equal(to_dims(kernel_shape_), kernel),
               "attribute 'kernel_shape' is {}, but the weights' is {}", kernel_shape_, kernel);
  SARD_REQUIRE(std::ranges::none_of(kernel, [](Dim size) { return size.is(0); }),
               "the kernel {} is empty", kernel);
  require_length(strides_, "strides", rank);
  require_length(dilations_, "dilations", rank);
  require_length(pads_, "pads", 2 * rank);
}

kernels::WindowAxis WindowAttributes::explicit_axis(int axis, int rank, int64_t kernel) const {
  const bool padded = !pads_.empty() && auto_pad_ == AutoPad::kNotSet;
  return {.kernel = kernel,
          .stride = strides_.empty() ? 1 : strides_[axis],
          .dilation = dilations_.empty() ? 1 : dilations_[axis],
          .pad_begin = padded ? pads_[axis] : 0,
          .pad_end = padded ? pads_[rank + axis] : 0};
}

kernels::WindowAxis WindowAttributes::resolve_axis(int axis, int rank, int64_t input,
                                                   int64_t kernel) const {
  kernels::WindowAxis along = explicit_axis(axis, rank, kernel);
  along.input = input;
  const int64_t extent = window_extent(along);
  if (auto_pad_ == AutoPad::kSameUpper || auto_pad_ == AutoPad::kSameLower) {
    along.output = ceil_div(input, along.stride);
    const int64_t total =
        std::max<int64_t>(0, checked_add((along.output - 1) * along.stride, extent) - input);
    along.pad_begin = auto_pad_ == AutoPad::kSameUpper ? total / 2 : total - total / 2;
    along.pad_end = total - along.pad_begin;
    return with_room_to_overshoot(along);
  }
  const int64_t padded = checked_add(input, checked_add(along.pad_begin, along.pad_end));
  const int64_t slack = checked_add(padded - extent, along.stride);
  const bool rounds_up = ceil_mode_ && auto_pad_ == AutoPad::kNotSet;
  SARD_REQUIRE(slack >= 0,
               "a window of {} does not fit the padded input's {} along spatial axis {}", extent,
               padded, axis);
  along.output = rounds_up ? ceil_div(slack, along.stride) : slack / along.stride;
  // A window that rounding up has added must start inside the input or the padding before it.
  if (rounds_up && along.output > 0 &&
      checked_mul(along.output - 1, along.stride) >= input + along.pad_begin)
    --along.output;
  return with_room_to_overshoot(along);
}

Dims WindowAttributes::output_dims(const Dims& input, const Dims& kernel) const {
  check(input.rank(), kernel);
  Dims output = Dims::filled(input.rank(), Dim());
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!input[axis].known() || !kernel[axis].known()) continue;
    output[axis] =
        resolve_axis(axis, input.rank(), input[axis].value(), kernel[axis].value()).output;
  }
  return output;
}

std::optional<kernels::Window> WindowAttributes::foresee(const std::optional<Dims>& input,
                                                         const Shape& kernel) const {
  if (!input || input->rank() != kernel.rank() + 2 || !all_known(input->from(2)))
    return std::nullopt;
  try {
    output_dims(input->from(2), to_dims(kernel));
  } catch (const Error&) {
    return std::nullopt;  // The shape rule reports it, if the node is ever reached.
  }
  return resolve(to_shape(input->from(2)), kernel);
}

std::optional<kernels::Window> WindowAttributes::of_filter(const Shape& w) const {
  try {
    check(w.rank() - 2, to_dims(w.from(2)));
  } catch (const Error&) {
    return std::nullopt;
  }
  kernels::Window window;
  for (int axis = 2; axis < w.rank(); ++axis)
    window.push_back(explicit_axis(axis - 2, w.rank() - 2, w[axis]));
  return window;
}

kernels::Window WindowAttributes::resolve(const Shape& input, const Shape& kernel) const {
  kernels::Window window;
  for (int axis = 0; axis < input.rank(); ++axis) {
    window.push_back(resolve_axis(axis, input.rank(), input[axis], kernel[axis]));
  }
  return window;
}

}  // namespace sard::ops
