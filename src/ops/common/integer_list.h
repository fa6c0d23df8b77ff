// Lists of axes, bounds and counts, which are attributes in old opsets and inputs in new ones.
#pragma once

#include <optional>
#include <string_view>

#include "registry/contexts.h"

namespace sard::ops {

// Borrows the numbers of an attribute or a tensor.
class IntegerList {
 public:
  IntegerList() = default;
  IntegerList(const Ints& numbers) : data_(numbers.data()), size_(std::ssize(numbers)) {}
  // Of int32 or int64, or of float or double, as opset 1 has it.
  IntegerList(const Tensor& tensor)
      : data_(tensor.bytes()), size_(tensor.size()), type_(tensor.type()) {}

  int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t operator[](int64_t index) const {
    return type_ == DType::kInt64 ? static_cast<const int64_t*>(data_)[index] : convert(index);
  }

 private:
  int64_t convert(int64_t index) const;

  const void* data_ = nullptr;
  int64_t size_ = 0;
  DType type_ = DType::kInt64;
};

// The input if it is present, or else the attribute. Nothing if only a run can tell.
std::optional<IntegerList> known_list(const ShapeContext& context, size_t index,
                                      IntegerList attribute = {});

inline IntegerList given_list(const CallView& context, size_t index, IntegerList attribute = {}) {
  return context.has_input(index) ? IntegerList(context.input(index)) : attribute;
}

// As ShapeContext::dims, but gives nothing if not even the length is known.
std::optional<Dims> known_dims(const ShapeContext& context, size_t index);

// The axes, each in [0, rank), in their order. Refuses a repeated one.
Shape distinct_axes(IntegerList axes, int rank);

// 0, 1, ... up to `rank`.
Shape all_axes(int64_t rank);

}  // namespace sard::ops
