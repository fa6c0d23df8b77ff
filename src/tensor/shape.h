// Concrete shapes, and other lists with one entry per axis.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "base/checked.h"
#include "base/error.h"

namespace sard {

inline constexpr int kMaxRank = 16;

[[noreturn]] void fail_rank_limit(int64_t rank);

// At most kMaxRank entries, held inline so that copying never allocates.
template <class T>
class AxisList {
 public:
  AxisList() = default;
  AxisList(std::initializer_list<T> items) : AxisList(items.begin(), items.end()) {}
  explicit AxisList(std::span<const T> items) : AxisList(items.begin(), items.end()) {}
  template <std::random_access_iterator Iterator>
  AxisList(Iterator first, Iterator last) {
    set_rank(last - first);
    std::copy(first, last, items_.begin());
  }
  static AxisList filled(int64_t rank, T item) {
    AxisList list;
    list.set_rank(rank);
    std::fill(list.begin(), list.end(), item);
    return list;
  }

  int rank() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  T& operator[](int64_t axis) { return items_[axis]; }
  const T& operator[](int64_t axis) const { return items_[axis]; }
  T& back() { return items_[rank_ - 1]; }
  const T& back() const { return items_[rank_ - 1]; }
  T* begin() { return items_.data(); }
  T* end() { return begin() + rank_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return begin() + rank_; }

  void push_back(T item) { insert(rank_, item); }
  void pop_back() { --rank_; }
  void append(const AxisList& other) {
    for (const T& item : other) push_back(item);
  }
  void insert(int axis, T item) {
    set_rank(rank_ + 1);
    std::copy_backward(begin() + axis, end() - 1, end());
    items_[axis] = item;
  }
  void erase(int axis) {
    std::copy(begin() + axis + 1, end(), begin() + axis);
    --rank_;
  }
  AxisList slice(int first, int last) const { return {begin() + first, begin() + last}; }
  AxisList from(int first) const { return slice(first, rank_); }

  void transfer(auto& archive) {
    set_rank(archive.count(rank_));
    for (T& item : *this) archive(item);
  }

  bool operator==(const AxisList& other) const {
    if (rank_ != other.rank_) return false;
    for (int axis = 0; axis < rank_; ++axis) {
      if (items_[axis] != other.items_[axis]) return false;
    }
    return true;
  }

 private:
  void set_rank(int64_t rank) {
    if (rank < 0 || rank > kMaxRank) fail_rank_limit(rank);
    rank_ = static_cast<int>(rank);
  }

  int rank_ = 0;
  std::array<T, kMaxRank> items_{};
};

using Shape = AxisList<int64_t>;

// The number of elements in axes [first, last). Throws on overflow and on a negative dimension.
int64_t product(const Shape& shape, int first, int last);
inline int64_t product(const Shape& shape) { return product(shape, 0, shape.rank()); }

// Elements between neighbours along each axis of a contiguous tensor.
Shape contiguous_strides(const Shape& shape);

// The steps through a tensor along the axes of a shape of this rank that it is broadcast to.
Shape broadcast_strides(const Shape& shape, int rank);
inline Shape broadcast_strides(const Shape& shape) {
  return broadcast_strides(shape, shape.rank());
}

// Turns an axis in [-rank, rank) into one in [0, rank), or throws.
int normalize_axis(int64_t axis, int rank);

std::string to_string(const Shape& shape);

}  // namespace sard

SARD_FORMAT_WITH_TO_STRING(sard::Shape);
