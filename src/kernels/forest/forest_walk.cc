#include "kernels/forest/forest_walk.h"

#include <limits>
#include <type_traits>

namespace sard::kernels {
namespace {

using SmallNode = WalkedForest::SmallNode;
using WideNode = WalkedForest::WideNode;

constexpr int kTreesTogether = 12;

// Where things go among the nodes. A branch is copied into each place that leads to it.
struct NodePlaces {
  NodePlaces(const ForestGraph& graph, std::span<const GraphTree> trees)
      : children(static_cast<int64_t>(graph.branch_count), 0),
        roots(static_cast<int64_t>(trees.size())) {
    for (const GraphTree& tree : trees) {
      if (!is_leaf(tree.root)) children[tree.root] = 1;  // room for the root, before its children
    }
    for (uint32_t& place : children) {
      place += count;
      count = place + 2;
    }
    for (int64_t tree = 0; tree < roots.size(); ++tree) {
      roots[tree] = is_leaf(trees[tree].root) ? count++ : children[trees[tree].root] - 1;
    }
  }

  Array<uint32_t> children;  // by branch
  Array<uint32_t> roots;     // by tree
  uint32_t count = 0;
};

bool fits_small_nodes(const ForestGraph& graph, const NodePlaces& places) {
  constexpr uint32_t kLimit = std::numeric_limits<uint16_t>::max();
  for (int64_t index = 0; index < places.children.size(); ++index) {
    const Branch& branch = graph.storage[index];
    if (branch.test.tests_categories() || branch.test.column > int64_t{kLimit}) return false;
    for (const TreeLink child : {branch.if_failed, branch.if_passed}) {
      if (!is_leaf(child) && places.children[child] - places.children[index] > kLimit) return false;
    }
  }
  return true;
}

template <class Node>
Array<Node> lay_out_nodes(const ForestGraph& graph, std::span<const GraphTree> trees,
                          const NodePlaces& places) {
  Array<Node> nodes(places.count);
  const auto put = [&](uint32_t place, TreeLink link) {
    Node& node = nodes[place];
    if (is_leaf(link)) {
      node = {.threshold = static_cast<uint32_t>(~link)};
      return;
    }
    const KeyTest& test = graph.storage[link].test;
    node.threshold = test.threshold;
    node.column = test.column;
    node.jump = places.children[link] - place;
    if constexpr (std::is_same_v<Node, WideNode>) node.mask = test.mask;
  };
  for (int64_t index = 0; index < places.children.size(); ++index) {
    put(places.children[index], graph.storage[index].if_failed);
    put(places.children[index] + 1, graph.storage[index].if_passed);
  }
  for (int64_t tree = 0; tree < places.roots.size(); ++tree) {
    put(places.roots[tree], trees[tree].root);
  }
  return nodes;
}

bool passes(const SmallNode& node, uint32_t key) { return key > node.threshold; }
bool passes(const WideNode& node, uint32_t key) { return (key & node.mask) > node.threshold; }

// A leaf leads to itself, so it fills the places below it.
template <class Node>
Crown crown_of(const Node* root) {
  Crown crown;
  std::array<uint32_t, size_t{2}* Crown::kExits> places = {};
  for (size_t test = 1; test < Crown::kExits; ++test) {
    const Node& node = root[places[test]];
    crown.tests[test] = {node.column, KeyTest::kWholeKey, node.threshold};
    if constexpr (std::is_same_v<Node, WideNode>) crown.tests[test].mask = node.mask;
    places[2 * test] = places[test] + node.jump;
    places[2 * test + 1] = places[2 * test] + (node.jump != 0 ? 1 : 0);
  }
  std::copy_n(&places[Crown::kExits], Crown::kExits, crown.exits.begin());
  return crown;
}

// Walk w reads keys[column * kColumnStride + w * kWalkStride].
template <int kWalks, size_t kColumnStride, size_t kWalkStride, class Node>
[[gnu::always_inline]] inline void walk_to_leaves(const Node** walks, const uint32_t* keys) {
  const auto advance = [&]() __attribute__((always_inline)) {
#pragma GCC unroll 16
    for (int walk = 0; walk < kWalks; ++walk) {
      const Node& node = *walks[walk];
      const uint32_t key = keys[node.column * kColumnStride + walk * kWalkStride];
      walks[walk] += size_t{node.jump} + (passes(node, key) ? 1 : 0);
    }
  };
  for (uint32_t unfinished = 1; unfinished != 0;) {
    advance();
    advance();
    unfinished = 0;
#pragma GCC unroll 16
    for (int walk = 0; walk < kWalks; ++walk) unfinished |= walks[walk]->jump;
  }
}

}  // namespace

WalkedForest::WalkedForest(const ForestGraph& graph, std::span<const GraphTree> trees,
                           Ballot ballot, int64_t leaf_count, bool single_votes)
    : trees_(static_cast<int64_t>(trees.size())) {
  const NodePlaces places(graph, trees);
  if (fits_small_nodes(graph, places)) {
    small_nodes_ = lay_out_nodes<SmallNode>(graph, trees, places);
  } else {
    wide_nodes_ = lay_out_nodes<WideNode>(graph, trees, places);
  }
  for (int64_t tree = 0; tree < trees_.size(); ++tree) {
    trees_[tree] = {places.roots[tree], trees[tree].target};
  }
  if (single_votes) {
    weights_ = Array<double>(leaf_count);
    for (int64_t leaf = 0; leaf < leaf_count; ++leaf) weights_[leaf] = ballot.only_weight(leaf);
  } else {
    ballot_ = std::move(ballot);
  }
}

template <class Node>
void WalkedForest::walk_trees(const Node* nodes, const uint32_t* keys, double* totals) const {
  const Entrance* trees = trees_.data();
  const double* weights = weights_.data();
  const int64_t tree_count = trees_.size();
  for (int64_t first = 0; first < tree_count; first += kTreesTogether) {
    const int64_t count = std::min<int64_t>(kTreesTogether, tree_count - first);
    const Node* walks[kTreesTogether];
#pragma GCC unroll 16
    for (int64_t walk = 0; walk < kTreesTogether; ++walk) {
      walks[walk] = nodes + trees[first + std::min(walk, count - 1)].node;
    }
    walk_to_leaves<kTreesTogether, 1, 0>(walks, keys);
    uint32_t leaves[kTreesTogether];
#pragma GCC unroll 16
    for (int walk = 0; walk < kTreesTogether; ++walk) leaves[walk] = walks[walk]->threshold;
    for (int64_t walk = 0; walk < count; ++walk) {
      if (weights != nullptr) {
        totals[trees[first + walk].target] += weights[leaves[walk]];
      } else {
        ballot_.cast(leaves[walk], totals);
      }
    }
  }
}

template <class Node>
void WalkedForest::walk_rows(const Node* root, const uint32_t* entries, int32_t target,
                             const uint32_t* keys, double* totals, int64_t target_count) const {
  const Node* walks[kKeyGroup];
#pragma GCC unroll 16
  for (int row = 0; row < kKeyGroup; ++row) walks[row] = root + entries[row];
  walk_to_leaves<kKeyGroup, kKeyGroup, 1>(walks, keys);
  const double* weights = weights_.data();
  for (int row = 0; row < kKeyGroup; ++row) {
    if (weights != nullptr) {
      totals[row * target_count + target] += weights[walks[row]->threshold];
    } else {
      ballot_.cast(walks[row]->threshold, totals + row * target_count);
    }
  }
}

void WalkedForest::score_row(const uint32_t* keys, double* totals) const {
  wide_nodes_.empty() ? walk_trees(small_nodes_.data(), keys, totals)
                      : walk_trees(wide_nodes_.data(), keys, totals);
}

void WalkedForest::score_groups(const uint32_t* keys, int64_t column_count, int64_t groups,
                                int64_t first_tree, double* totals, int64_t target_count) const {
  const CrownFunction pass_crown = crown_function();
  const auto score = [&](const auto* nodes) {
    for (int64_t tree = first_tree; tree < trees_.size(); ++tree) {
      const auto* root = nodes + trees_[tree].node;
      const Crown crown = crown_of(root);
      // Each group's entries are found a turn ahead, which also brings its keys into the cache.
      uint32_t entries[2][kKeyGroup];
      pass_crown(crown, keys, entries[0]);
      for (int64_t group = 0; group < groups; ++group) {
        const int64_t row = group * kKeyGroup;
        if (group + 1 < groups)
          pass_crown(crown, keys + (row + kKeyGroup) * column_count, entries[(group + 1) % 2]);
        walk_rows(root, entries[group % 2], trees_[tree].target, keys + row * column_count,
                  totals + row * target_count, target_count);
      }
    }
  };
  wide_nodes_.empty() ? score(small_nodes_.data()) : score(wide_nodes_.data());
}

}  // namespace sard::kernels
