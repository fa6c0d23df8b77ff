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
  Ballot(LeafVotes votes, Aggregate aggregate) : votes_(std::move(votes)), aggregate_(aggregate) {
    const int64_t width = sums() && votes_.starts.size() > 1 ? votes_.starts[1] : 0;
    bool is_dense = width > 0 && votes_.targets.size() == width * (votes_.starts.size() - 1);
    for (int64_t vote = 0; is_dense && vote < votes_.targets.size(); ++vote)
      is_dense = votes_.targets[vote] == vote % width &&
                 votes_.starts[vote / width] == vote - vote % width;
    dense_width_ = is_dense ? width : 0;
  }

  bool sums() const { return aggregate_ == Aggregate::kSum || aggregate_ == Aggregate::kAverage; }

  // For a forest whose votes are summed, and in which each tree has one target.
  double only_weight(int64_t leaf) const {
    return votes_.starts[leaf] == votes_.starts[leaf + 1] ? 0 : votes_.weights[votes_.starts[leaf]];
  }

  // Minima and maxima start as NaN.
  void cast(int64_t leaf, double* totals) const {
    if (dense_width_ > 0) {
      const double* weights = &votes_.weights[leaf * dense_width_];
      for (int64_t target = 0; target < dense_width_; ++target) totals[target] += weights[target];
      return;
    }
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

  void transfer(auto& archive) {
    archive(votes_.starts, votes_.targets, votes_.weights, aggregate_, dense_width_);
  }

 private:
  LeafVotes votes_;
  Aggregate aggregate_ = Aggregate::kSum;
  int64_t dense_width_ = 0;  // unless each leaf adds to so many targets, in their order
};

}  // namespace sard::kernels
