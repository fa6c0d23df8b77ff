// The form from which a forest's layouts are built: tests on keys, parents before children.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/forest/forest_keys.h"
#include "kernels/forest/forest_source.h"

namespace sard::kernels {

struct Branch {
  KeyTest test;
  TreeLink if_failed;
  TreeLink if_passed;
};

struct ForestGraph {
  // Throws if the splits form a loop.
  ForestGraph(const ForestSource& source, ForestKeys& keys);

  std::span<const Branch> branches() const { return {storage.data(), branch_count}; }

  Array<Branch> storage;
  size_t branch_count = 0;
  Array<TreeLink> roots;
};

struct GraphTree {
  TreeLink root;
  int32_t target;  // that all its leaves vote for, in a forest of single votes
};

// Adds the votes of leaves to a row's totals, of which there is one per target.
class Ballot {
 public:
  Ballot() = default;
  Ballot(LeafVotes votes, Aggregate aggregate) : votes_(std::move(votes)), aggregate_(aggregate) {}

  bool sums() const { return aggregate_ == Aggregate::kSum || aggregate_ == Aggregate::kAverage; }

  // For a forest whose votes are summed, and in which each tree has one target.
  double only_weight(int64_t leaf) const {
    return votes_.starts[leaf] == votes_.starts[leaf + 1] ? 0 : votes_.weights[votes_.starts[leaf]];
  }

  // Minima and maxima start as NaN.
  void cast(int64_t leaf, double* totals) const {
    for (int32_t vote = votes_.starts[leaf]; vote < votes_.starts[leaf + 1]; ++vote) {
      const double weight = votes_.weights[vote];
      double& total = totals[votes_.targets[vote]];
      if (sums()) [[likely]] {
        total += weight;
      } else {
        total = aggregate_ == Aggregate::kMin ? std::fmin(total, weight) : std::fmax(total, weight);
      }
    }
  }

 private:
  LeafVotes votes_;
  Aggregate aggregate_ = Aggregate::kSum;
};

}  // namespace sard::kernels
