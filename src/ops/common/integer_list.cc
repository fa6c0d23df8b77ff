#include "ops/common/integer_list.h"

#include <cmath>
#include <numeric>

namespace sard::ops {

int64_t IntegerList::convert(int64_t index) const {
  if (type_ == DType::kInt32) return static_cast<const int32_t*>(data_)[index];
  const double number = dispatch<float, double>(
      type_, [&]<class T>() -> double { return static_cast<const T*>(data_)[index]; });
  SARD_REQUIRE(std::abs(number) < 0x1p63 && number == std::trunc(number),
               "expected a whole number, but got {}", number);
  return static_cast<int64_t>(number);
}

std::optional<IntegerList> known_list(const ShapeContext& context, size_t index,
                                      IntegerList attribute) {
  try {
    return context.has_input(index) ? IntegerList(context.value(index)) : attribute;
  } catch (const Undetermined&) {
    return std::nullopt;
  }
}

std::optional<Dims> known_dims(const ShapeContext& context, size_t index) {
  try {
    return context.dims(index);
  } catch (const Undetermined&) {
    return std::nullopt;
  }
}

Shape distinct_axes(IntegerList axes, int rank) {
  Shape result;
  uint32_t seen = 0;
  for (int64_t index = 0; index < axes.size(); ++index) {
    const int axis = normalize_axis(axes[index], rank);
    SARD_REQUIRE((seen >> axis & 1) == 0, "axis {} is listed twice", axis);
    seen |= 1U << axis;
    result.push_back(axis);
  }
  return result;
}

Shape all_axes(int64_t rank) {
  Shape axes = Shape::filled(rank, 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace sard::ops
