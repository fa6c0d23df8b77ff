// Finds values in a constant list of keys.
#pragma once

#include <string_view>

#include "tensor/tensor.h"

namespace sard::ops {

// Keys are strings, integers or floats. NaN matches NaN, and the last of equal keys counts.
class KeyIndex {
 public:
  static constexpr int32_t kNotFound = -1;

  explicit KeyIndex(const Tensor& keys);

  int64_t size() const { return keys_.size(); }

  // Throws unless values of this type can be looked up. Floats can among integer keys, where they
  // lose their fractions. `what` names the keys in the error.
  void require_type(DType type, std::string_view what) const;

  // The positions among the keys of `count` elements of `values`, from `first` on.
  void find(const Tensor& values, int64_t first, int64_t count, int32_t* positions) const;

  // Calls visit(element, position) for each element in [first, last).
  template <class Visit>
  void for_each(const Tensor& values, int64_t first, int64_t last, const Visit& visit) const {
    constexpr int64_t kChunk = 256;
    int32_t positions[kChunk];
    for (; first < last; first += kChunk) {
      const int64_t count = std::min(kChunk, last - first);
      find(values, first, count, positions);
      for (int64_t at = 0; at < count; ++at) visit(first + at, positions[at]);
    }
  }

  // Look-ups that are worth a task of their own.
  static constexpr int64_t kGrain = 4096;

 private:
  struct Slot {
    uint64_t code;  // a number's bits, or a string's hash
    int32_t position;
  };

  template <class T>
  Slot* locate(const T& value) const;

  Tensor keys_;
  Array<Slot> slots_;
};

}  // namespace sard::ops
