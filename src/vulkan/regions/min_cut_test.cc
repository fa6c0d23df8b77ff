#include "vulkan/regions/min_cut.h"

#include <gtest/gtest.h>

#include <bit>
#include <random>

namespace sard::vulkan {
namespace {

TEST(MinCut, FindsTheLargestOfTheBestDivisions) {
  constexpr int kVertices = 8;
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    MinCut cut;
    std::vector<int64_t> gains;
    std::vector<std::array<int, 3>> edges(random() % 16);
    for (int vertex = 0; vertex < kVertices; ++vertex) {
      gains.push_back(static_cast<int64_t>(random() % 11) - 5);
      cut.add_gain(cut.add_vertex(), gains.back());
    }
    for (std::array<int, 3>& edge : edges) {
      for (int& number : edge) number = static_cast<int>(random() % kVertices);
      cut.add_edge(edge[0], edge[1], edge[2]);
    }
    const auto merit = [&](unsigned inside) {
      int64_t sum = 0;
      for (int vertex = 0; vertex < kVertices; ++vertex)
        sum += (inside >> vertex & 1) * gains[vertex];
      for (const auto& [from, to, cost] : edges)
        sum -= int64_t{inside >> from & ~inside >> to & 1} * cost;
      return std::pair(sum, std::popcount(inside));
    };
    unsigned best = 0;
    for (unsigned inside = 0; inside < 1U << kVertices; ++inside) {
      if (merit(inside) > merit(best)) best = inside;
    }
    const std::vector<bool> found = cut.solve();
    for (int vertex = 0; vertex < kVertices; ++vertex)
      ASSERT_EQ(found[vertex], (best >> vertex & 1) != 0) << "round " << round;
  }
}

}  // namespace
}  // namespace sard::vulkan
