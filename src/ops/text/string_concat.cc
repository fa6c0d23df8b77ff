#include <string>

#include "base/charges.h"
#include "registry/operator.h"

namespace sard::ops::string_concat_op {

// The element of an input that is broadcast to element `index` of the output.
const std::string& broadcast_element(const Tensor& input, const Tensor& output, int64_t index) {
  if (input.size() == output.size()) return input.data<std::string>()[index];
  int64_t offset = 0;
  int64_t stride = 1;
  for (int from_end = 1; from_end <= input.rank(); ++from_end) {
    const int64_t length = input.dim(input.rank() - from_end);
    offset += index % length * stride;
    index /= output.dim(output.rank() - from_end);
    stride *= length;
  }
  return input.data<std::string>()[offset];
}

class StringConcat final : public Operator {
 public:
  void infer(ShapeContext& context) const override {
    context.set_shape(0, broadcast(context.shape(0), context.shape(1)));
  }

  void run(RunContext& context) const override {
    Tensor& output = context.output(0);
    for (int64_t index = 0; index < output.size(); ++index) {
      const std::string& left = broadcast_element(context.input(0), output, index);
      const std::string& right = broadcast_element(context.input(1), output, index);
      std::string& joined = output.data<std::string>()[index];
      charge_text(left.size() + right.size());
      joined.reserve(left.size() + right.size());
      joined.assign(left).append(right);
    }
  }
};

SARD_OPERATORS({.name = "StringConcat",
                .since = 20,
                .signature = "X:string, Y:string -> Z:string",
                .create = make<StringConcat>})

}  // namespace sard::ops::string_concat_op
