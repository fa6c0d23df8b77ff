#include <algorithm>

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

class NonZero final : public Operator {
 public:
  void infer(ShapeContext& context) const override {
    context.set_shape(0, {context.has_shape(0) ? Dim(context.shape(0).rank()) : Dim(), Dim()});
  }

  void run(RunContext& context) const override {
    // A copy of borrowed flags, which the caller could change between counting and listing.
    const Tensor flags = nonzero_flags(context.input(0)).retained();
    const int64_t count = flags.size() - std::ranges::count(flags.elements<uint8_t>(), 0);
    Tensor& output = context.allocate_output(0, DType::kInt64, {flags.rank(), count});
    if (output.size() == 0) return;
    const int last = flags.rank() - 1;
    const int64_t length = flags.dim(last);
    int64_t* const columns = output.data<int64_t>() + last * count;
    const uint8_t* row = flags.data<uint8_t>();
    Shape place = Shape::filled(last, 0);
    for (int64_t listed = 0; listed < count; row += length) {
      const int64_t first = listed;
      for (int64_t column = 0; column < length && listed < count; ++column) {
        columns[listed] = column;
        listed += row[column] != 0 ? 1 : 0;
      }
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
