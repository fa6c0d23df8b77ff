// Divides vertices between two sides at the least cost, as a maximum flow does.
#pragma once

#include <cstdint>
#include <vector>

namespace sard::vulkan {

class MinCut {
 public:
  static constexpr int64_t kForbidden = INT64_MAX / 4;

  int add_vertex();
  // What the vertex gains by being inside; it may be negative.
  void add_gain(int vertex, int64_t gain) { gains_[vertex] += gain; }
  // What it costs if `from` is inside and `to` is not.
  void add_edge(int from, int to, int64_t cost);

  // Whether each vertex is inside. Of the best divisions, this is the one with the most inside.
  std::vector<bool> solve();

 private:
  struct Edge {
    int to;
    int64_t capacity;
  };

  bool draw_flow(int sink);

  std::vector<int64_t> gains_;
  std::vector<Edge> edges_;  // An edge's reverse is its neighbour: number ^ 1.
  std::vector<std::vector<int>> leaving_;
  std::vector<bool> inside_;
  std::vector<int> next_edge_;  // on the way to the sink, in the present search
};

}  // namespace sard::vulkan
