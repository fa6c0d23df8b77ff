// The fused operators Attention and GroupedAttention.
#include "ops/fused/strided_attention.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::attention_kernel {

using kernels::AttentionShape;
using kernels::HeadStrides;

constexpr int64_t kDeepestValues = 256;

// The queries of a workgroup. More of them share each key that is read.
int64_t choose_rows(const AttentionShape& shape, const Limits& limits) {
  constexpr int64_t kScoreWords = 130;  // of a row's scores and weights in attention.comp
  for (const int64_t rows : {16, 4, 1}) {
    const bool fits = rows * (round_up(shape.depth, 4) + kScoreWords) <= limits.shared_words;
    if (fits && shape.queries > rows / 2) return rows;
  }
  throw Unfit{"its heads are too deep for the GPU"};
}

class Attention final : public Kernel {
 public:
  void encode(Encoder& encoder) const override {
    const AttentionShape& shape = static_cast<const ops::StridedAttention&>(encoder.cpu_operator())
                                      .prepared_shape(encoder.prepare_on_cpu());
    if (shape.depth == 0 || shape.value_depth > kDeepestValues)
      throw Unfit{"its GPU kernel does not take heads of this depth"};
    const int64_t rows = choose_rows(shape, encoder.limits());
    const bool vector_keys =
        shape.key.column == 1 &&
        (shape.key.batch | shape.key.head | shape.key.row | shape.depth) % 4 == 0;
    const std::array spans = {encoder.target(),  encoder.source(0), encoder.source(1),
                              encoder.source(2), encoder.source(3), encoder.source(4)};
    const std::array strides = {shape.output, shape.query, shape.key,
                                shape.value,  shape.mask,  shape.selection};

    // The batch can be cut only if it is the outermost axis of every operand.
    std::array<int64_t, spans.size()> unit_words = {};
    bool can_cut = true;
    for (size_t n = 0; n < spans.size(); ++n) {
      unit_words[n] = strides[n].batch;
      can_cut &= unit_words[n] == 0 || unit_words[n] * shape.batches == spans[n].size;
    }
    if (!can_cut) unit_words = {};

    for (const Part part : encoder.parts(shape.batches, unit_words)) {
      Launch launch = {
          .shader = "attention",
          .constants = {rows, shape.depth, shape.value_depth, vector_keys, encoder.has_input(3),
                        encoder.has_input(4), shape.masking == kernels::Masking::kAddsAndZeroesNan},
          .groups = part.count * shape.heads * ceil_div(shape.queries, rows),
          .loop_iterations = ceil_div(shape.keys, 64) * (shape.depth / 4 + 128)};
      for (size_t n = 0; n < spans.size(); ++n) {
        const HeadStrides& steps = strides[n];
        launch.parameters.insert(launch.parameters.end(),
                                 {steps.batch, steps.head, steps.row, steps.column});
        launch.bindings.push_back(part.of(spans[n], unit_words[n]));
      }
      launch.parameters.insert(launch.parameters.end(),
                               {part.count, shape.heads, shape.queries, shape.keys, shape.group,
                                static_cast<float>(shape.scale)});
      encoder.launch(launch);
    }
  }

  // Twice the number of keys, which is usually the keys' longest axis.
  double depth(std::span<const Shape> inputs) const override {
    return inputs[1].empty() ? 0 : 2 * static_cast<double>(std::ranges::max(inputs[1]));
  }
};

std::vector<KernelDef> definitions() {
  constexpr TypeSet kTypes = TypeSet(DType::kFloat32) | DType::kBool;
  return {{.name = "Attention",
           .domain = kFusedDomain,
           .inputs = 5,
           .types = kTypes,
           .create = make<Attention>},
          {.name = "GroupedAttention",
           .domain = kFusedDomain,
           .inputs = 7,
           .types = kTypes,
           .create = make<Attention>}};
}

}  // namespace sard::vulkan::attention_kernel
