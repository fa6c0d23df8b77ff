#include <array>

#include "ops/common/element_width.h"
#include "ops/indexing/indices.h"
#include "registry/operator.h"

namespace sard::ops::gather_elements_op {

class GatherElements final : public Operator {
 public:
  explicit GatherElements(const NodeInfo& node) : axis_(node.attributes.get_int("axis", 0)) {}

  void infer(ShapeContext& context) const override {
    const Dims indices = context.shape(1);
    if (context.has_shape(0)) check_element_indices(context.shape(0), indices, axis_);
    context.set_shape(0, indices);
  }

  void run(RunContext& context) const override {
    constexpr int64_t kChunk = 2048;
    const Tensor& data = context.input(0);
    Tensor& output = context.output(0);
    const int axis = normalize_axis(axis_, data.rank());
    context.threads().for_range(output.size(), kChunk, [&](int64_t first, int64_t last) {
      std::array<int64_t, kChunk> buffer;
      const auto positions = std::span(buffer).first(last - first);
      locate_elements(data.shape(), context.input(1), axis, first, positions);
      dispatch_width(data.type(), [&]<class T>() {
        const T* from = data.data<T>();
        T* to = output.data<T>() + first;
        for (const int64_t position : positions) *to++ = from[position];
      });
    });
  }

 private:
  int64_t axis_;
};

SARD_OPERATORS({.name = "GatherElements",
                .since = 11,
                .signature = "data:T, indices:Tind -> output:T",
                .types = {{{"T", kAllTypes}, {"Tind", kIndexTypes}}},
                .attributes = "axis:int",
                .create = make<GatherElements>})

}  // namespace sard::ops::gather_elements_op
