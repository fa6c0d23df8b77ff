#include "vulkan/regions/min_cut.h"

#include <algorithm>

namespace sard::vulkan {
namespace {

constexpr int kUnreached = -1;
constexpr int kArrived = -2;

}  // namespace

int MinCut::add_vertex() {
  gains_.push_back(0);
  leaving_.emplace_back();
  return static_cast<int>(gains_.size()) - 1;
}

void MinCut::add_edge(int from, int to, int64_t cost) {
  leaving_[from].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({to, cost});
  leaving_[to].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({from, 0});
}

std::vector<bool> MinCut::solve() {
  inside_.assign(gains_.size(), true);
  next_edge_.assign(gains_.size(), kUnreached);
  for (int vertex = 0; vertex < std::ssize(gains_); ++vertex) {
    while (inside_[vertex] && gains_[vertex] < 0 && draw_flow(vertex)) {
    }
  }
  return inside_;
}

// Covers some of a loss from the nearest gain. If none can be reached, all that can go outside.
bool MinCut::draw_flow(int sink) {
  std::vector<int> reached = {sink};
  next_edge_[sink] = kArrived;
  size_t head = 0;
  for (; head < reached.size() && gains_[reached[head]] <= 0; ++head) {
    for (const int edge : leaving_[reached[head]]) {
      const int other = edges_[edge].to;
      if (edges_[edge ^ 1].capacity == 0 || !inside_[other] || next_edge_[other] != kUnreached)
        continue;
      next_edge_[other] = edge ^ 1;
      reached.push_back(other);
    }
  }
  const bool found = head < reached.size();
  if (found) {
    const int source = reached[head];
    int64_t flow = std::min(gains_[source], -gains_[sink]);
    for (int at = source; at != sink; at = edges_[next_edge_[at]].to)
      flow = std::min(flow, edges_[next_edge_[at]].capacity);
    for (int at = source; at != sink; at = edges_[next_edge_[at]].to) {
      edges_[next_edge_[at]].capacity -= flow;
      edges_[next_edge_[at] ^ 1].capacity += flow;
    }
    gains_[source] -= flow;
    gains_[sink] += flow;
  }
  for (const int vertex : reached) {
    next_edge_[vertex] = kUnreached;
    inside_[vertex] = found;
  }
  return found;
}

}  // namespace sard::vulkan
