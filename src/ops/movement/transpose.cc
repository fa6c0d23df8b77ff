#include <algorithm>

#include "ops/common/integer_list.h"
#include "ops/common/strided_copy.h"

namespace sard::ops::transpose_op {

class Transpose final : public StridedCopyOperator {
 public:
  explicit Transpose(const NodeInfo& node) {
    const Ints& perm = node.attributes.get_ints("perm");
    if (std::ssize(perm) > kMaxRank) fail_rank_limit(std::ssize(perm));
    perm_ = distinct_axes(perm, static_cast<int>(perm.size()));
  }

  void infer(ShapeContext& context) const override {
    const Dims input =
        perm_.empty() ? context.shape(0) : context.shape(0, perm_.rank(), "for this perm, data");
    const Shape axes = order(input.rank());
    Dims output = input;
    for (int axis = 0; axis < input.rank(); ++axis) output[axis] = input[axes[axis]];
    context.set_shape(0, output);
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& input = context.input(0);
    context.state<StridedCopy>().plan_transpose(input.type(), input.shape(), order(input.rank()));
  }

 private:
  Shape order(int rank) const {
    if (!perm_.empty()) return perm_;
    Shape reversed = all_axes(rank);
    std::reverse(reversed.begin(), reversed.end());
    return reversed;
  }

  Shape perm_;
};

SARD_OPERATORS({.name = "Transpose",
                .signature = "data:T -> transposed:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "perm:ints",
                .create = make<Transpose>})

}  // namespace sard::ops::transpose_op
