// The Reduce family, the global pools, ArgMax and ArgMin.
#include <algorithm>

#include "ops/reduce/reduce_attributes.h"
#include "vulkan/encoding/kernel.h"
#include "vulkan/encoding/line_work.h"

namespace sard::vulkan::reduce_kernel {

using namespace codes;

// One pass for each run of neighbouring axes, the innermost first, and at least one.
std::vector<ops::Lines> passes_over(Shape shape, ops::AxisSet axes) {
  std::vector<ops::Lines> passes;
  for (int end = shape.rank(); end > 0;) {
    int first = end;
    while (first > 0 && (axes[first - 1] || shape[first - 1] == 1)) --first;
    if (product(shape, first, end) != 1) passes.push_back(ops::Lines::along(shape, first, end));
    std::fill(shape.begin() + first, shape.begin() + end, 1);
    end = first - 1;
  }
  if (passes.empty()) passes.push_back({product(shape), 1, 1});
  return passes;
}

class Reduce final : public Kernel {
 public:
  Reduce(const KernelInfo& node, Reduction reduction, bool averages)
      : axes_(node),
        is_pool_(node.name().starts_with("Global")),
        reduction_(reduction),
        averages_(averages) {}

  void encode(Encoder& encoder) const override {
    const Tensor& input = encoder.input(0);
    const ops::AxisSet axes = is_pool_ ? ops::AxisSet().set().reset(0).reset(1)
                                       : axes_.chosen(encoder.optional_input(1), input.rank());
    const std::vector<ops::Lines> passes = passes_over(input.shape(), axes);
    Span from = encoder.source(0);
    Reduction last = reduction_;
    for (const ops::Lines& lines : std::span(passes).first(passes.size() - 1)) {
      const Span to = encoder.temporary(lines.outer * lines.inner);
      encode_reduction(encoder, lines, {last.fold}, from, to);
      if (last.fold == kFoldMagnitudes || last.fold == kFoldSquares) last.fold = kFoldSum;
      from = to;
    }
    const int64_t folded = input.size() / encoder.output().size();
    if (averages_) last.divisor = static_cast<float>(std::max<int64_t>(folded, 1));
    encode_reduction(encoder, passes.back(), last, from, encoder.target());
  }

 private:
  ops::ReducedAxes axes_;
  bool is_pool_;
  Reduction reduction_;
  bool averages_;
};

class ArgExtreme final : public Kernel {
 public:
  explicit ArgExtreme(const KernelInfo& node) : attributes_(node) {
    if (node.input_type(0) != DType::kFloat32) throw Unfit{"the GPU searches only floats"};
  }

  void encode(Encoder& encoder) const override {
    encode_reduction(encoder, ops::Lines::along(encoder.input(0).shape(), attributes_.axis),
                     {attributes_.largest ? kFoldMaximum : kFoldMinimum,
                      attributes_.takes_last ? kWriteLastPlace : kWriteFirstPlace},
                     encoder.source(0), encoder.target());
  }

 private:
  ops::ArgExtremeAttributes attributes_;
};

template <uint32_t kFold, uint32_t kWrite = kWriteScaled, bool kAverages = false>
KernelDef row(std::string_view name) {
  return {.name = name,
          .attributes = "axes keepdims noop_with_empty_axes",
          .inputs = 2,
          .create = [](const KernelInfo& node) -> std::unique_ptr<Kernel> {
            return std::make_unique<Reduce>(node, Reduction{kFold, kWrite}, kAverages);
          }};
}

KernelDef search_row(std::string_view name) {
  return {.name = name,
          .attributes = "axis keepdims select_last_index",
          .types = DType::kFloat32 | DType::kInt64,
          .create = make<ArgExtreme>};
}

std::vector<KernelDef> definitions() {
  return {row<kFoldSum>("ReduceSum"),
          row<kFoldSum, kWriteScaled, true>("ReduceMean"),
          row<kFoldSum, kWriteLogarithm>("ReduceLogSum"),
          row<kFoldMagnitudes>("ReduceL1"),
          row<kFoldSquares, kWriteRoot>("ReduceL2"),
          row<kFoldSquares>("ReduceSumSquare"),
          row<kFoldProduct>("ReduceProd"),
          row<kFoldMinimum>("ReduceMin"),
          row<kFoldMaximum>("ReduceMax"),
          row<kFoldLogSumExp>("ReduceLogSumExp"),
          row<kFoldSum, kWriteScaled, true>("GlobalAveragePool"),
          row<kFoldMaximum>("GlobalMaxPool"),
          search_row("ArgMax"),
          search_row("ArgMin")};
}

}  // namespace sard::vulkan::reduce_kernel
