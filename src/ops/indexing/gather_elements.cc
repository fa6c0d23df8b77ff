#include "ops/common/element_width.h"
#include "ops/indexing/gather_attributes.h"
#include "ops/indexing/indices.h"
#include "registry/operator.h"

namespace sard::ops::gather_elements_op {

template <class T, class Index>
void gather_run(const T* data, const Index* indices, const IndexRun run, T* output) {
  if (run.column_stride == 0 && run.index_stride == 1) {
#pragma GCC unroll 4
    for (int64_t at = 0; at < run.count; ++at) {
      output[at] = data[run.base + checked_index(indices[at], run.length)];
    }
  } else {
    for (int64_t at = 0; at < run.count; ++at) output[at] = data[run.position(at, indices[at])];
  }
}

class GatherElements final : public Operator {
 public:
  explicit GatherElements(const NodeInfo& node) : axis_(gathered_axis(node)) {}

  void infer(ShapeContext& context) const override {
    const Dims indices = context.shape(1);
    if (context.has_shape(0)) check_element_indices(context.shape(0), indices, axis_);
    context.set_shape(0, indices);
  }

  void run(RunContext& context) const override {
    const Tensor& data = context.input(0);
    const Tensor& indices = context.input(1);
    Tensor& output = context.output(0);
    const int axis = normalize_axis(axis_, data.rank());
    context.threads().for_range(
        output.size(), kStreamingGrain / 4, [&](int64_t first, int64_t last) {
          dispatch_width(data.type(), [&]<class T>() {
            dispatch<int64_t, int32_t>(indices.type(), [&]<class Index>() {
              for_each_index_run(data.shape(), indices.shape(), axis, first, last,
                                 [&](IndexRun run) {
                                   gather_run(data.data<T>(), indices.data<Index>() + run.first,
                                              run, output.data<T>() + run.first);
                                 });
            });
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
