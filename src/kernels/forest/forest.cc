#include "kernels/forest/forest.h"

#include <tuple>

#include "base/error.h"

namespace sard::kernels {
namespace {

// Fewer rows than this go one at a time.
constexpr int64_t kLeastBatch = 6;

// Keeps positions within 32 bits in every layout.
constexpr int64_t kMostSplits = int64_t{1} << 28;

struct Subtree {
  static constexpr int32_t kNoTarget = -1;
  static constexpr int32_t kSeveralTargets = -2;

  int32_t depth;
  int32_t target;
};

class Subtrees {
 public:
  Subtrees(const ForestGraph& graph, const LeafVotes& votes)
      : votes_(votes), subtrees_(static_cast<int64_t>(graph.branch_count)) {
    for (int64_t index = subtrees_.size() - 1; index >= 0; --index) {
      const Subtree failed = at(graph.storage[index].if_failed);
      const Subtree passed = at(graph.storage[index].if_passed);
      int32_t target = failed.target == Subtree::kNoTarget ? passed.target : failed.target;
      if (passed.target != Subtree::kNoTarget && passed.target != target) {
        target = Subtree::kSeveralTargets;
      }
      subtrees_[index] = {std::max(failed.depth, passed.depth) + 1, target};
    }
  }

  Subtree at(TreeLink link) const {
    if (!is_leaf(link)) return subtrees_[link];
    const int32_t first = votes_.starts[~link];
    const int32_t count = votes_.starts[~link + 1] - first;
    if (count == 1) return {0, votes_.targets[first]};
    return {0, count == 0 ? Subtree::kNoTarget : Subtree::kSeveralTargets};
  }

 private:
  const LeafVotes& votes_;
  Array<Subtree> subtrees_;
};

int64_t padded_rows(int64_t rows) { return rows < kLeastBatch ? rows : round_up(rows, kKeyGroup); }

}  // namespace

Forest::Forest(ForestSource source)
    : tree_count_(source.roots.size()),
      target_count_(source.target_count),
      aggregate_(source.aggregate) {
  SARD_REQUIRE(source.splits.size() + source.members.size() + tree_count_ <= kMostSplits,
               ErrorCode::kUnsupported, "the trees have more than {} nodes", kMostSplits);
  keys_ = ForestKeys(source);
  const ForestGraph graph(source, keys_);
  source.splits = {};
  const Subtrees subtrees(graph, source.votes);
  const SweepSizes sizes(graph);
  const Ballot ballot(source.votes, aggregate_);
  const bool single_votes = ballot.sums() && std::ranges::none_of(graph.roots, [&](TreeLink root) {
                              return subtrees.at(root).target == Subtree::kSeveralTargets;
                            });

  const Array<GraphTree> trees(tree_count_);
  std::ranges::transform(graph.roots, trees.begin(), [&](TreeLink root) {
    return GraphTree{root, single_votes ? std::max(subtrees.at(root).target, 0) : 0};
  });
  // Neighbours are summed together when they share a target, and walked together best when they are
  // of like depth.
  const auto sort_key = [&](const GraphTree& tree) {
    return std::tuple(!sizes.worth_sweeping(tree.root), tree.target, subtrees.at(tree.root).depth,
                      tree.root);
  };
  std::ranges::sort(trees, {}, sort_key);
  GraphTree* large = std::ranges::partition_point(
      trees, [&](const GraphTree& tree) { return sizes.worth_sweeping(tree.root); });
  ranked_ = RankedForest(graph, sizes, {trees.begin(), large}, keys_.column_count(), ballot,
                         single_votes);
  walked_ = WalkedForest(graph, {trees.begin(), trees.end()}, ballot,
                         source.votes.starts.size() - 1, single_votes);
}

int64_t Forest::best_rows() const {
  const int64_t block = std::max<int64_t>(sweep_rows(), kKeyGroup);
  if (ranked_.tree_count() == tree_count_) return block;
  // A large tree is brought into the cache once per call, and the keys should stay there.
  constexpr int64_t kCachedBytes = 256 << 10;
  const int64_t row_bytes = keys_bytes(kKeyGroup) / kKeyGroup + totals_bytes(kKeyGroup) / kKeyGroup;
  return block * std::max<int64_t>(1, kCachedBytes / row_bytes / block);
}

int64_t Forest::totals_bytes(int64_t rows) const {
  return round_up(checked_mul(padded_rows(rows), target_count_, sizeof(double)), kBufferAlignment);
}

int64_t Forest::keys_bytes(int64_t rows) const {
  return round_up(checked_mul(padded_rows(rows), keys_.column_count(), sizeof(uint32_t)),
                  kBufferAlignment);
}

int64_t Forest::scratch_bytes(int64_t rows) const {
  const int64_t ranks = rows < kLeastBatch ? 0 : ranked_.scratch_bytes();
  return round_up(checked_add(checked_add(totals_bytes(rows), keys_bytes(rows)), ranks),
                  kBufferAlignment);
}

double* Forest::score(RowReader read, int64_t row_stride, int64_t rows, std::byte* scratch) const {
  auto* totals = reinterpret_cast<double*>(scratch);
  scratch += totals_bytes(rows);
  auto* keys = reinterpret_cast<uint32_t*>(scratch);
  const bool extreme = aggregate_ == Aggregate::kMin || aggregate_ == Aggregate::kMax;
  std::fill_n(totals, padded_rows(rows) * target_count_, extreme ? std::nan("") : 0.0);
  if (rows < kLeastBatch) {
    for (int64_t row = 0; row < rows; ++row) {
      keys_.encode_row(read(row, 1), keys);
      walked_.score_row(keys, totals + row * target_count_);
    }
  } else {
    const int64_t columns = keys_.column_count();
    for (int64_t row = 0; row < rows; row += kKeyGroup) {
      const int64_t count = std::min<int64_t>(kKeyGroup, rows - row);
      keys_.encode_group(read(row, count), row_stride, count, keys + row * columns);
    }
    const int64_t groups = ceil_div(rows, kKeyGroup);
    if (ranked_.tree_count() > 0) {
      ranked_.score_groups(keys, columns, groups, totals, target_count_,
                           scratch + keys_bytes(rows));
    }
    walked_.score_groups(keys, columns, groups, ranked_.tree_count(), totals, target_count_);
  }
  const std::span<double> results(totals, rows * target_count_);
  if (extreme) {
    std::ranges::replace_if(
        results, [](double total) { return std::isnan(total); }, 0.0);
  } else if (aggregate_ == Aggregate::kAverage && tree_count_ > 0) {
    for (double& total : results) total /= static_cast<double>(tree_count_);
  }
  return totals;
}

}  // namespace sard::kernels
