#include <algorithm>
#include <cstring>

#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::non_zero_op {

Tensor nonzero_flags(const Tensor& input) {
  if (!(kComplexTypes | DType::kString).contains(input.type())) {
    return converted(input, DType::kBool);
  }
  Tensor flags(DType::kBool, input.shape());
  dispatch<std::complex<float>, std::complex<double>, std::string>(input.type(), [&]<class T>() {
    std::ranges::transform(input.elements<T>(), flags.data<bool>(),
                           [](const T& element) { return element != T{}; });
  });
  return flags;
}

int64_t count_set(const uint8_t* flags, int64_t size) {
  constexpr int64_t kBlock = 240;  // A byte can count this far, and bytes vectorize best.
  int64_t count = 0;
  for (int64_t first = 0; first < size; first += kBlock) {
    uint8_t in_block = 0;
    const int64_t last = std::min(size, first + kBlock);
    for (int64_t at = first; at < last; ++at) in_block += flags[at] != 0 ? 1 : 0;
    count += in_block;
  }
  return count;
}

// Appends the positions of the flags that are set, and writes nothing at or past `limit`.
int64_t* list_set(const uint8_t* flags, int64_t size, int64_t* list, const int64_t* limit) {
  constexpr int64_t kWord = sizeof(uint64_t);
  int64_t at = 0;
  for (; at + kWord <= size && limit - list >= kWord; at += kWord) {
    uint64_t word = 0;
    std::memcpy(&word, flags + at, kWord);
    if (word == 0) continue;
#pragma GCC unroll 8
    for (int64_t offset = 0; offset < kWord; ++offset) {
      *list = at + offset;
      list += flags[at + offset] != 0 ? 1 : 0;
    }
  }
  for (; at < size && list < limit; ++at) {
    *list = at;
    list += flags[at] != 0 ? 1 : 0;
  }
  return list;
}

class NonZero final : public Operator {
 public:
  void infer(ShapeContext& context) const override {
    context.set_shape(0, {context.has_shape(0) ? Dim(context.shape(0).rank()) : Dim(), Dim()});
  }

  void run(RunContext& context) const override {
    // A copy of borrowed flags, which the caller could change between counting and listing.
    const Tensor flags = nonzero_flags(context.input(0)).retained();
    const int64_t count = count_set(flags.data<uint8_t>(), flags.size());
    Tensor& output = context.allocate_output(0, DType::kInt64, {flags.rank(), count});
    if (output.size() == 0) return;
    int last = flags.rank() - 1;
    for (; last > 0 && flags.dim(last) == 1; --last) {
      std::fill_n(output.data<int64_t>() + last * count, count, 0);
    }
    const int64_t length = flags.dim(last);
    int64_t* const columns = output.data<int64_t>() + last * count;
    const uint8_t* row = flags.data<uint8_t>();
    Shape place = Shape::filled(last, 0);
    for (int64_t listed = 0; listed < count; row += length) {
      const int64_t first = listed;
      listed = list_set(row, length, columns + listed, columns + count) - columns;
      for (int axis = 0; axis < last; ++axis) {
        std::fill_n(output.data<int64_t>() + axis * count + first, listed - first, place[axis]);
      }
      for (int axis = last - 1; axis >= 0 && ++place[axis] == flags.dim(axis); --axis) {
        place[axis] = 0;
      }
    }
  }
};

SARD_OPERATORS({.name = "NonZero",
                .since = 9,
                .signature = "X:T -> Y:int64",
                .types = {{{"T", kAllTypes}}},
                .traits = kDynamicOutputs,
                .create = make<NonZero>})

}  // namespace sard::ops::non_zero_op
