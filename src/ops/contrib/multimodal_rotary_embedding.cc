// MRotaryEmbedding: each pair of a head turns by one of a token's three positions, which are its
// time, height and width.
#include "ops/contrib/formula.h"

namespace sard::ops::multimodal_rotary_embedding_op {

enum Input : uint8_t { kX, kPositions, kCosines, kSines };

// Which position each pair takes.
Ints positions_of_pairs(const Ints& sections, bool alternates) {
  constexpr int64_t kMostPairs = 1 << 16;
  SARD_REQUIRE(sections.size() == 3 && std::ranges::min(sections) >= 0 &&
                   std::ranges::max(sections) <= kMostPairs,
               "mrope_section must be three numbers from 0 to {}", kMostPairs);
  Ints chosen;
  for (int64_t section = 0; section < 3; ++section)
    chosen.insert(chosen.end(), sections[section], section);
  for (int64_t pair = 0; alternates && pair < std::ssize(chosen); ++pair)
    chosen[pair] = pair / 3 < sections[pair % 3] ? pair % 3 : 0;
  return chosen;
}

void multimodal_rotary_embedding(Formula& formula) {
  const Attributes& given = formula.attributes();
  const Ints chosen =
      positions_of_pairs(given.get_ints("mrope_section"), given.get_flag("mrope_layout"));
  const int64_t pairs = std::ssize(chosen);
  const int64_t rotated = given.get_int("rotary_embedding_dim", 0);
  SARD_REQUIRE(pairs > 0 && (rotated == 0 || rotated == 2 * pairs),
               "mrope_section must add up to half of the {} elements that turn, but gives {}",
               rotated, pairs);
  // [batch, length, pairs]
  const ValueId positions = formula.apply(
      "Gather",
      {formula.apply("Transpose", {formula.input(kPositions)}, {{"perm", Ints{1, 2, 0}}}),
       formula.integers(chosen)},
      {{"axis", int64_t{2}}});
  const ValueId rows = formula.apply("Reshape", {positions, formula.integers({-1, pairs})});
  const auto look_up = [&](Input table) {
    ValueId found = formula.apply("GatherElements", {formula.input(table), rows});
    if (const float scale = given.get_float("scale", 1.0F); scale != 1)
      found = formula.apply("Mul", {found, formula.number(scale)});
    return formula.apply("Reshape", {found, formula.apply("Shape", {positions})},
                         {{"allowzero", int64_t{1}}});
  };
  Attributes turning = formula.attributes({"interleaved", "num_heads", "rotary_embedding_dim"});
  const std::optional<Dims>& shape = formula.info(kX).shape;
  if (given.get_int("num_heads", 0) == 0 && shape && shape->rank() == 3 && shape->back().known())
    turning.set("num_heads", shape->back().value() / (2 * pairs));
  formula.set_output(
      0, formula.apply("RotaryEmbedding", {formula.input(kX), look_up(kCosines), look_up(kSines)},
                       turning));
}

SARD_OPERATORS(float_formula<multimodal_rotary_embedding>(
    "MRotaryEmbedding", "input:T, position_ids:int64, cos_cache:T, sin_cache:T -> output:T",
    "interleaved:int, is_packed_batching:int, mrope_layout:int, mrope_section:ints, num_heads:int, "
    "rotary_embedding_dim:int, scale:float"))

}  // namespace sard::ops::multimodal_rotary_embedding_op
