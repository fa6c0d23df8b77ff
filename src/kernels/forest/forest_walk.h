// The layout for single rows and for large trees: several walks advance together, without
// branches, so that each hides the others' waits for memory.
#pragma once

#include <span>

#include "kernels/forest/forest_crown.h"
#include "kernels/forest/forest_graph.h"

namespace sard::kernels {

class WalkedForest {
 public:
  // A node's two children are adjacent, `jump` nodes further on. A leaf tests column 0, which never
  // passes, and jumps to itself; its threshold is its number.
  struct SmallNode {
    uint32_t threshold;
    uint16_t column;
    uint16_t jump;
  };
  struct WideNode {
    uint32_t threshold;
    uint32_t mask;
    uint32_t column;
    uint32_t jump;
  };

  WalkedForest() = default;
  WalkedForest(const ForestGraph& graph, std::span<const GraphTree> trees, Ballot ballot,
               int64_t leaf_count, bool single_votes);

  // Adds all the trees' votes for one row.
  void score_row(const uint32_t* keys, double* totals) const;

  // Adds the votes of the trees from `first_tree` on. `totals` has room for whole groups.
  void score_groups(const uint32_t* keys, int64_t column_count, int64_t groups, int64_t first_tree,
                    double* totals, int64_t target_count) const;

  void transfer(auto& archive) { archive(small_nodes_, wide_nodes_, trees_, weights_, ballot_); }

 private:
  struct Entrance {
    uint32_t node;
    int32_t target;
  };

  template <class Node>
  void walk_trees(const Node* nodes, const uint32_t* keys, double* totals) const;
  template <class Node>
  void walk_rows(const Node* root, const uint32_t* entries, int32_t target, const uint32_t* keys,
                 double* totals, int64_t target_count) const;

  Array<SmallNode> small_nodes_;  // One of the two is empty.
  Array<WideNode> wide_nodes_;
  Array<Entrance> trees_;
  Array<double> weights_;  // by leaf, in a forest of single votes
  Ballot ballot_;          // in any other
};

}  // namespace sard::kernels
