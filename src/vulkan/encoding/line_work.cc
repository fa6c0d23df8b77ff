#include "vulkan/encoding/line_work.h"

namespace sard::vulkan {
namespace {

constexpr int64_t kMostPasses = 3;  // over a line

struct LineShare {
  int64_t columns;
  int64_t lanes;

  std::string name() const { return fmt::format("lines {}x{}", columns, lanes); }
};

// Neighbouring threads read neighbouring elements: along the lines if those are rows, and across
// them otherwise. Short lines take a thread each.
std::vector<LineShare> list_shares(const ops::Lines& lines) {
  if (lines.length <= 16) return {{codes::kGroupThreads, 1}};
  if (lines.inner >= 8) return {{16, 8}, {32, 4}};
  return {{1, lines.length > 512 ? 128 : 64}, {1, 32}, {1, 64}, {1, 128}};
}

Launch launch_for(Encoder& encoder, std::string_view shader, const ops::Lines& lines,
                  int64_t outer) {
  const auto [columns, lanes] =
      encoder.choose(fmt::format("{} {}x{}x{}", shader, size_class(outer), size_class(lines.length),
                                 size_class(lines.inner)),
                     list_shares(lines));
  return {.shader = shader,
          .constants = {columns * lanes, columns, lanes},
          .parameters = {outer * lines.inner, lines.length, lines.inner},
          .groups = ceil_div(outer * lines.inner, columns),
          .loop_iterations = kMostPasses * ceil_div(lines.length, lanes)};
}

}  // namespace

void encode_reduction(Encoder& encoder, const ops::Lines& lines, const Reduction& reduction,
                      Span input, Span output) {
  const int64_t input_words = lines.length * lines.inner;
  const int64_t output_words = lines.inner * (reduction.write >= codes::kWriteFirstPlace ? 2 : 1);
  for (const Part part : encoder.parts(lines.outer, {input_words, output_words})) {
    Launch launch = launch_for(encoder, "reduce", lines, part.count);
    launch.constants.insert(launch.constants.end(), {reduction.fold, reduction.write});
    launch.parameters.emplace_back(reduction.divisor);
    launch.bindings = {part.of(output, output_words), part.of(input, input_words)};
    encoder.launch(launch);
  }
}

void encode_normalization(Encoder& encoder, const ops::Lines& lines,
                          const Normalization& normalization, Span output) {
  const auto& [kind, epsilon, scale, bias, groups, plane] = normalization;
  const int64_t unit_lines = std::max<int64_t>(groups, 1);
  const int64_t words = unit_lines * lines.length * lines.inner;
  for (const Part part : encoder.parts(lines.outer / unit_lines, {words})) {
    Launch launch = launch_for(encoder, "normalize", lines, part.count * unit_lines);
    launch.constants.insert(launch.constants.end(),
                            {kind, static_cast<bool>(scale), static_cast<bool>(bias), groups > 0});
    launch.parameters.insert(launch.parameters.end(), {epsilon, plane, groups});
    launch.bindings = {part.of(output, words), part.of(encoder.source(0), words), scale, bias};
    encoder.launch(launch);
  }
}

}  // namespace sard::vulkan
