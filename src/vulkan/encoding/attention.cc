#include "vulkan/encoding/attention.h"

namespace sard::vulkan {
namespace {

using kernels::AttentionShape;
using kernels::HeadStrides;

constexpr int64_t kDeepestValues = 256;
constexpr int64_t kWidestWindow = 1 << 29;  // Sums of positions then fit 32 bits.

struct QueryTile {
  std::string_view shader;
  int64_t rows;  // the queries of a workgroup

  std::string name() const { return fmt::format("{} {}", shader, rows); }
};

// More queries share each key that is read, so the default is the most that are half used.
QueryTile choose_query_tile(Encoder& encoder, const AttentionShape& shape) {
  // In attention.glsl: a row's scores and weights, and what the matrices go through.
  constexpr int64_t kScoreWords = 130;
  constexpr int64_t kMatrixWords = 4000;
  std::vector<QueryTile> tiles;
  for (const int64_t rows : {16, 4, 1}) {
    const int64_t spare =
        encoder.limits().shared_words - rows * (round_up(shape.depth, 4) + kScoreWords);
    if (spare < 0 || shape.queries <= rows / 4) continue;
    if (rows == 16 && encoder.matrices() && spare >= kMatrixWords)
      tiles.push_back({"attention_matrices", rows});
    tiles.push_back({"attention", rows});
  }
  if (tiles.empty()) throw Unfit{"its heads are too deep for the GPU"};
  std::ranges::stable_partition(
      tiles, [&](const QueryTile& tile) { return shape.queries > tile.rows / 2; });
  return encoder.choose(
      fmt::format("attention {}x{}x{}x{}{}", size_class(shape.batches * shape.heads),
                  size_class(shape.queries), size_class(shape.keys), shape.depth,
                  encoder.matrices() ? ", fp16" : ""),
      std::move(tiles));
}

}  // namespace

void encode_attention(Encoder& encoder, const AttentionShape& shape, const AttentionSpans& given) {
  if (shape.batches * shape.heads * shape.queries * shape.value_depth == 0) return;
  if (shape.depth == 0 || shape.value_depth > kDeepestValues)
    throw Unfit{"its GPU kernel does not take heads of this depth"};
  const auto [shader, rows] = choose_query_tile(encoder, shape);
  const bool has_matrices = shader != "attention";
  const bool vector_keys =
      shape.key.column == 1 &&
      (shape.key.batch | shape.key.head | shape.key.row | shape.depth) % 4 == 0;
  const std::array spans = {given.output, given.query,
                            given.key,    given.value,
                            given.mask,   given.last_keys ? given.last_keys : given.selection};
  const std::array strides = {shape.output, shape.query, shape.key,
                              shape.value,  shape.mask,  shape.selection};

  // The batch can be cut only if it is the outermost axis of every operand.
  std::array<int64_t, spans.size()> unit_words = {};
  bool can_cut = !given.last_keys;
  for (size_t n = 0; n < spans.size(); ++n) {
    unit_words[n] = strides[n].batch;
    can_cut &= unit_words[n] == 0 || unit_words[n] * shape.batches == spans[n].size;
  }
  if (!can_cut) unit_words = {};

  for (const Part part : encoder.parts(shape.batches, unit_words)) {
    Launch launch = {
        .shader = shader,
        .constants = {rows, shape.depth, shape.value_depth, vector_keys,
                      static_cast<bool>(given.mask), static_cast<bool>(given.selection),
                      shape.masking == kernels::Masking::kAddsAndZeroesNan,
                      shape.masking == kernels::Masking::kExcludes, given.mask_is_bool,
                      static_cast<bool>(given.last_keys),
                      std::min(shape.window.before, kWidestWindow),
                      std::min(shape.window.after, kWidestWindow), shape.cap},
        .groups = part.count * shape.heads * ceil_div(shape.queries, rows),
        .loop_iterations =
            ceil_div(shape.keys, 64) * (shape.depth / 4 + (has_matrices ? 512 : 128))};
    if (has_matrices) append_matrices(launch.constants, encoder.matrices());
    for (size_t n = 0; n < spans.size(); ++n) {
      const HeadStrides& steps = strides[n];
      launch.parameters.insert(launch.parameters.end(),
                               {steps.batch, steps.head, steps.row, steps.column});
      launch.bindings.push_back(part.of(spans[n], unit_words[n]));
    }
    launch.parameters.insert(launch.parameters.end(),
                             {part.count, shape.heads, shape.queries, shape.keys, shape.group,
                              static_cast<float>(shape.scale), shape.position});
    encoder.launch(launch);
  }
}

void encode_head_copy(Encoder& encoder, const HeadCopy& copy) {
  const Shape& shape = copy.shape;
  std::vector<Word> parameters;
  for (const HeadsAt& side : {copy.to, copy.from}) {
    parameters.insert(parameters.end(),
                      {side.strides.batch, side.strides.head, side.strides.row, side.offset});
  }
  parameters.insert(
      parameters.end(),
      {shape[0], shape[1], shape[2], shape[3], copy.fresh, copy.most_keys, copy.most_past,
       copy.starts, copy.place_strides[0], copy.place_strides[1],
       copy.cosines.size / std::max<int64_t>(copy.angle_stride, 1), copy.angle_stride});
  encoder.launch({.shader = "heads",
                  .constants = {copy.places_kind, copy.writes, copy.pairs, copy.interleaved,
                                copy.rounds_to_half},
                  .parameters = std::move(parameters),
                  .bindings = {copy.to.span, encoder.status(), copy.from.span, copy.cosines,
                               copy.sines, copy.places},
                  .groups = groups_for(product(shape)),
                  .written = 2});
}

}  // namespace sard::vulkan
