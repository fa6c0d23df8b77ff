#include "vulkan/encoding/tilings.h"

namespace sard::vulkan {
namespace {

// The first is about what keeps a mid-sized GPU busy.
constexpr std::array<int64_t, 3> kEnoughGroups = {128, 1, 768};
// A shorter share of the depth does not pay for adding up the shares.
constexpr int64_t kLeastSplitDepth = 128;
// Each thread's rows and vectors, from the largest tile. Only matrices have registers for the
// first.
constexpr std::array<std::pair<int64_t, int64_t>, 4> kThreadShapes = {
    {{16, 2}, {8, 2}, {8, 1}, {4, 1}}};

// The squarest shares of the tile for product_matrices.comp's subgroups. Zero if it does not fit.
int64_t subgroups_across(const Tiling& tiling, const MatrixShape& matrices, const Limits& limits) {
  const int64_t subgroups = codes::kGroupThreads / matrices.threads;
  const int64_t words = 20 * tiling.rows() + 16 * (tiling.columns() + 8) +
                        subgroups * matrices.rows * matrices.columns;
  int64_t across = 1;
  while (across < subgroups && tiling.columns() / across > tiling.rows() / (subgroups / across))
    across *= 2;
  const bool fits = words <= limits.shared_words && tiling.columns() / across >= matrices.columns &&
                    tiling.rows() / (subgroups / across) >= matrices.rows;
  return fits ? across : 0;
}

// The default comes first: the largest tile that leaves enough of them, since larger ones read less
// for each multiply-add.
std::vector<Tiling> list_tiles(const Encoder& encoder, const Product& product, bool in_halves) {
  if (product.rows <= 4) return {{"product_rows", product.rows == 1 ? 1 : 4, 1}};
  std::vector<Tiling> tiles;
  if (const MatrixShape matrices = encoder.matrices()) {
    for (const auto& [rows, vectors] : kThreadShapes) {
      Tiling tile = {"product_matrices", rows, vectors};
      tile.subgroups_across = subgroups_across(tile, matrices, encoder.limits());
      if (tile.subgroups_across > 0) tiles.push_back(tile);
    }
  }
  const size_t with_matrices = tiles.size();
  for (const auto& [rows, vectors] : std::span(kThreadShapes).subspan(with_matrices > 0 ? 3 : 1))
    tiles.push_back({in_halves ? "product_half_tiles" : "product_tiles", rows, vectors});
  const auto smallest =
      tiles.begin() + static_cast<int>(with_matrices > 0 ? with_matrices : tiles.size()) - 1;
  const auto best = std::find_if(tiles.begin(), smallest, [&](const Tiling& tile) {
    const bool wastes_little = tile.columns() == 64 ||
                               round_up(product.columns, tile.columns()) * 4 <= product.columns * 5;
    return product.rows > tile.rows() / 2 && wastes_little &&
           tile.groups(product) >= kEnoughGroups[0];
  });
  std::iter_swap(tiles.begin(), best);
  return tiles;
}

}  // namespace

Tiling choose_tiling(Encoder& encoder, const Product& product, int weight_bits, bool in_halves) {
  std::vector<Tiling> candidates;
  for (Tiling tiling : list_tiles(encoder, product, in_halves)) {
    for (const int64_t enough : kEnoughGroups) {
      const int64_t splits =
          std::min(enough / tiling.groups(product), product.depth / kLeastSplitDepth);
      tiling.split_depth = round_up(ceil_div(product.depth, std::max<int64_t>(splits, 1)), 32);
      candidates.push_back(tiling);
    }
  }
  return encoder.choose(
      fmt::format("{} {}x{}x{}x{}, {}-bit weights{}", product.window ? "convolution" : "product",
                  size_class(product.batches), size_class(product.rows), product.depth,
                  product.columns, weight_bits, in_halves || encoder.matrices() ? ", fp16" : ""),
      std::move(candidates));
}

}  // namespace sard::vulkan
