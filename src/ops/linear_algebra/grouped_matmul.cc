#include <numeric>

#include "ops/common/linear_map.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::grouped_matmul_op {

enum Input : uint8_t { kX, kWeights, kIndices, kBias };

template <class T>
class GroupedMatMul final : public Operator {
 public:
  explicit GroupedMatMul(const NodeInfo& node)
      : transposed_(node.attributes.get_int("transB", 0) != 0) {}

  void infer(ShapeContext& context) const override {
    const Dims x = context.shape(kX, 2, "input");
    const Dims weights = context.shape(kWeights, 3, "weights");
    const Dims indices = context.shape(kIndices, 2, "group_indices");
    const Dim columns = weights[transposed_ ? 1 : 2];
    unify(x[1], weights[transposed_ ? 2 : 1], "the depths of input and weights");
    SARD_REQUIRE(!context.has_input(kBias) ||
                     may_be_equal(context.shape(kBias, 2, "bias"), {weights[0], columns}),
                 "bias must have shape [{}, {}]", weights[0], columns);
    context.set_shape(
        0, {unify(x[0], indices[0], "the rows of input and group_indices"), indices[1], columns});
  }

  void pack(PackContext& context) override {
    const Tensor* weights = context.constant(kWeights);
    // Small matrices would be mostly padding.
    if (weights == nullptr || weights->rank() != 3 || weights->dim(1) < 16 || weights->dim(2) < 16)
      return;
    packed_ = context.prepack({kWeights}, fmt::format("groups, transposed: {}", transposed_), [&] {
      std::vector<LinearMap<T>> groups;
      for (int64_t group = 0; group < weights->dim(0); ++group)
        groups.push_back(arrange(*weights, group, context.precision()));
      return groups;
    });
  }

  void run(RunContext& context) const override {
    const Tensor indices = converted(context.input(kIndices), DType::kInt64);
    const auto* groups = indices.data<int64_t>();
    const int64_t group_count = context.input(kWeights).dim(0);
    for (const int64_t group : indices.elements<int64_t>()) {
      SARD_REQUIRE(group >= 0 && group < group_count,
                   "group index {} is out of range for {} groups", group, group_count);
    }
    const Array<int64_t> order(indices.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [=](int64_t selection) { return groups[selection]; });
    for (const int64_t* first = order.begin(); first != order.end();) {
      const int64_t* last = first;
      while (last != order.end() && groups[*last] == groups[*first]) ++last;
      multiply_group(context, groups[*first], {first, last});
      first = last;
    }
  }

 private:
  LinearMap<T> arrange(const Tensor& weights, int64_t group,
                       Precision precision = Precision::kFloat) const {
    const T* data = weights.data<T>() + group * weights.dim(1) * weights.dim(2);
    if (transposed_) return {{data, 1, weights.dim(2)}, weights.dim(2), weights.dim(1), precision};
    return {{data, weights.dim(2)}, weights.dim(1), weights.dim(2), precision};
  }

  // All the rows that select a group go through its matrix in one product.
  void multiply_group(RunContext& context, int64_t group,
                      std::span<const int64_t> selections) const {
    Tensor& output = context.output(0);
    const int64_t rows = std::ssize(selections);
    const int64_t depth = context.input(kX).dim(1);
    const int64_t columns = output.dim(2);
    const Array<T> x(checked_mul(rows, depth));
    const Array<T> y(rows * columns);
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(context.input(kX).data<T>() + selections[row] / output.dim(1) * depth, depth,
                  x.data() + row * depth);
    }
    const T* bias =
        context.has_input(kBias) ? context.input(kBias).data<T>() + group * columns : nullptr;
    (packed_.empty() ? arrange(context.input(kWeights), group) : packed_[group])
        .apply(x.data(), depth, rows, {y.data(), columns}, bias, context.threads());
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(&y[row * columns], columns, output.data<T>() + selections[row] * columns);
    }
  }

  bool transposed_;
  std::vector<LinearMap<T>> packed_;
};

std::unique_ptr<Operator> create(const NodeInfo& node) {
  return node.input_type(kX) == DType::kFloat64 ? make<GroupedMatMul<double>>(node)
                                                : make<GroupedMatMul<float>>(node);
}

SARD_OPERATORS({.name = "GroupedMatMul",
                .since = 29,
                .signature = "input:T, weights:T, group_indices:Tind, bias?:T -> output:T",
                .types = {{{"T", kFloatTypes}, {"Tind", kIndexTypes}}},
                .attributes = "transB:int",
                .traits = kWidensHalves,
                .create = create})

}  // namespace sard::ops::grouped_matmul_op
