#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/memory.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"

namespace sard {

// Contiguous elements in row-major order. Copies share the elements. A tensor either owns them, or
// borrows them from the caller or the arena for no longer than the call that it was passed to.
class Tensor {
 public:
  Tensor() = default;

  // Allocates. Strings start empty; other elements start uninitialized.
  Tensor(DType type, const Shape& shape);
  static Tensor zeros(DType type, const Shape& shape);
  static Tensor borrow(DType type, const Shape& shape, const void* data);

  template <class T>
  static Tensor of(const Shape& shape, std::span<const T> elements) {
    Tensor tensor(kDTypeOf<T>, shape);
    tensor.require_size(static_cast<int64_t>(elements.size()));
    std::copy(elements.begin(), elements.end(), tensor.data<T>());
    return tensor;
  }
  template <class T>
  static Tensor vector(std::span<const T> elements) {
    return of<T>({static_cast<int64_t>(elements.size())}, elements);
  }
  template <class T>
  static Tensor scalar(const T& element) {
    return of<T>({}, {&element, 1});
  }

  DType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  int64_t dim(int axis) const { return shape_[axis]; }
  int64_t size() const { return size_; }
  int64_t byte_size() const { return size_ * element_size(type_); }

  // Unchecked: T is the element type, or any type of its width.
  template <class T>
  const T* data() const {
    return static_cast<const T*>(data_);
  }
  template <class T>
  T* data() {
    return static_cast<T*>(data_);
  }
  template <class T>
  std::span<const T> elements() const {
    return {data<T>(), static_cast<size_t>(size_)};
  }
  template <class T>
  std::span<T> elements() {
    return {data<T>(), static_cast<size_t>(size_)};
  }
  const std::byte* bytes() const { return data<std::byte>(); }
  std::byte* bytes() { return data<std::byte>(); }

  bool owns_data() const { return static_cast<bool>(owner_); }
  bool is_sole_owner() const { return owner_.unique(); }

  Tensor clone() const;
  // A tensor that may be kept: shares owned elements, and copies borrowed ones.
  Tensor retained() const { return owns_data() ? *this : clone(); }
  Tensor reshaped(const Shape& shape) const;
  // Shares the elements from `offset` on, as a tensor of the given shape.
  Tensor part(int64_t offset, const Shape& shape) const;

  // One that has a shape and no elements stays so.
  void transfer(Archive& archive);

  // For the executor, which settles a tensor's shape before its place.
  void describe(DType type, const Shape& shape);
  void allocate();
  void point_to(void* data) { data_ = data; }
  void share_data(const Tensor& other) {
    data_ = other.data_;
    owner_ = other.owner_;
  }
  void release_data() {
    data_ = nullptr;
    owner_ = {};
  }

 private:
  void require_size(int64_t size) const;

  void* data_ = nullptr;
  int64_t size_ = 0;
  Buffer owner_;
  DType type_ = DType::kUndefined;
  Shape shape_;
};

// Copies elements of any type, strings included, between ranges that do not overlap.
void copy_elements(DType type, const void* from, void* to, int64_t count);

// Same type, shape and bits.
bool identical(const Tensor& left, const Tensor& right);

// The elements of an integer or bool tensor.
std::vector<int64_t> to_integers(const Tensor& tensor);
// The only element of an integer or bool tensor; `what` names it in the error.
int64_t to_integer(const Tensor& tensor, std::string_view what);

std::string to_string(const Tensor& tensor);  // "float[2, 3]"

}  // namespace sard
