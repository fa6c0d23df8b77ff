#include "tensor/tensor.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/archive.h"
#include "base/charges.h"

namespace sard {
namespace {

void destroy_strings(void* data, int64_t bytes) {
  std::destroy_n(static_cast<std::string*>(data), bytes / sizeof(std::string));
}

void read_integers(const Tensor& tensor, int64_t* out) {
  dispatch<int64_t, int32_t, int16_t, int8_t, uint64_t, uint32_t, uint16_t, uint8_t, bool>(
      tensor.type(), [&]<class T>() { std::copy_n(tensor.data<T>(), tensor.size(), out); });
}

}  // namespace

Tensor::Tensor(DType type, const Shape& shape) {
  describe(type, shape);
  allocate();
}

Tensor Tensor::zeros(DType type, const Shape& shape) {
  Tensor tensor(type, shape);
  if (type != DType::kString) std::memset(tensor.data_, 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::borrow(DType type, const Shape& shape, const void* data) {
  Tensor tensor;
  tensor.describe(type, shape);
  tensor.data_ = const_cast<void*>(data);
  return tensor;
}

void Tensor::describe(DType type, const Shape& shape) {
  const int64_t size = product(shape);
  checked_mul(size, element_size(type));
  size_ = size;
  type_ = type;
  shape_ = shape;
}

void Tensor::allocate() {
  const bool strings = type_ == DType::kString;
  owner_ = Buffer(byte_size(), strings ? destroy_strings : nullptr);
  data_ = owner_.data();
  if (strings) std::uninitialized_default_construct_n(data<std::string>(), size_);
}

void Tensor::transfer(Archive& archive) {
  bool has_elements = data_ != nullptr;
  archive(type_, shape_, size_, has_elements);
  if (!has_elements) return;
  if (type_ == DType::kString) {
    if (archive.is_reading()) allocate();
    for (std::string& text : elements<std::string>()) archive(text);
  } else if (Buffer stored = archive.elements(data_, byte_size())) {
    data_ = stored.data();
    owner_ = std::move(stored);
  }
}

void Tensor::require_size(int64_t size) const {
  SARD_REQUIRE(size == size_, "shape {} holds {} elements, not {}", shape_, size_, size);
}

Tensor Tensor::clone() const {
  Tensor copy(type_, shape_);
  copy_elements(type_, data_, copy.data_, size_);
  return copy;
}

Tensor Tensor::reshaped(const Shape& shape) const {
  Tensor result = *this;
  result.describe(type_, shape);
  result.require_size(size_);
  return result;
}

Tensor Tensor::part(int64_t offset, const Shape& shape) const {
  Tensor result = *this;
  result.describe(type_, shape);
  SARD_REQUIRE(offset >= 0 && offset <= size_ - result.size_,
               "a part of shape {} at element {} lies outside shape {}", shape, offset, shape_);
  result.data_ = result.bytes() + offset * element_size(type_);
  return result;
}

void copy_elements(DType type, const void* from, void* to, int64_t count) {
  if (count == 0) return;
  if (type == DType::kString) {
    std::copy_n(static_cast<const ChargedText*>(from), count, static_cast<ChargedText*>(to));
  } else {
    std::memcpy(to, from, count * element_size(type));
  }
}

bool identical(const Tensor& left, const Tensor& right) {
  if (left.type() != right.type() || left.shape() != right.shape()) return false;
  if (left.type() == DType::kString) {
    return std::ranges::equal(left.elements<std::string>(), right.elements<std::string>());
  }
  return left.size() == 0 || std::memcmp(left.bytes(), right.bytes(), left.byte_size()) == 0;
}

std::vector<int64_t> to_integers(const Tensor& tensor) {
  std::vector<int64_t> integers(tensor.size());
  read_integers(tensor, integers.data());
  return integers;
}

int64_t to_integer(const Tensor& tensor, std::string_view what) {
  SARD_REQUIRE(tensor.size() == 1, "{} must have one element, but has shape {}", what,
               tensor.shape());
  int64_t integer = 0;
  read_integers(tensor, &integer);
  return integer;
}

std::string to_string(const Tensor& tensor) {
  return fmt::format("{}{}", tensor.type(), tensor.shape());
}

}  // namespace sard
