#include "ops/ml/tree_attributes.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "tensor/convert.h"

namespace sard::ops {
namespace {

using kernels::ForestSource;
using kernels::SplitMode;
using kernels::TreeLink;

constexpr int64_t kMostEntries = std::numeric_limits<int32_t>::max() - 1;

void require_entries(std::string_view name, int64_t size, int64_t expected) {
  SARD_REQUIRE(size == expected, "{} has {} entries, but must have {}", name, size, expected);
  SARD_REQUIRE(size <= kMostEntries, ErrorCode::kUnsupported, "{} has too many entries: {}", name,
               size);
}

const Ints& ints_of_length(const Attributes& attributes, std::string_view name, int64_t length) {
  const Ints& list = attributes.get_ints(name);
  require_entries(name, std::ssize(list), length);
  return list;
}

int32_t position_below(int64_t position, int64_t limit, std::string_view what) {
  SARD_REQUIRE(position >= 0 && position < limit, "{} is {}, but must be from 0 to {}", what,
               position, limit - 1);
  return static_cast<int32_t>(position);
}

Tensor as_doubles(const Attributes& attributes, std::string_view name) {
  const Tensor& tensor = attributes.get_tensor(name);
  SARD_REQUIRE(kNumberTypes.contains(tensor.type()), "{} must hold numbers, but is {}", name,
               to_string(tensor));
  return converted(tensor, DType::kFloat64);
}

// What both forms say alike of each node.
class SplitFields {
 public:
  SplitFields(const Attributes& attributes, int64_t count)
      : features_(ints_of_length(attributes, "nodes_featureids", count)),
        nan_flags_(attributes.get_ints("nodes_missing_value_tracks_true")) {
    if (nan_flags_.empty()) return;
    require_entries("nodes_missing_value_tracks_true", std::ssize(nan_flags_), count);
  }

  void fill(int64_t node, kernels::TreeSplit& split) const {
    split.feature = position_below(features_[node], kMostEntries, "a feature id");
    split.nan_is_true = !nan_flags_.empty() && nan_flags_[node] != 0;
  }

 private:
  const Ints& features_;
  const Ints& nan_flags_;
};

// Finds nodes by tree id and node id. Converters mostly list them in order, which needs no search.
class NodeFinder {
 public:
  NodeFinder(const Ints& trees, const Ints& ids) : trees_(trees), ids_(ids) {
    const int64_t count = std::ssize(ids);
    bool ascending = true;
    for (int64_t node = 1; node < count && ascending; ++node) ascending = key(node - 1) < key(node);
    if (!ascending) {
      order_ = Array<int32_t>(count);
      std::iota(order_.begin(), order_.end(), 0);
      std::ranges::sort(order_, {}, [&](int32_t node) { return key(node); });
    }
    for (int64_t rank = 0; rank < count; ++rank) {
      const auto [tree, id] = key(node_at(rank));
      if (rank == 0 || tree != tree_ids_.back()) {
        tree_ids_.push_back(tree);
        starts_.push_back(rank);
      } else {
        SARD_REQUIRE(id != ids_[node_at(rank - 1)], "tree {} has two nodes of id {}", tree, id);
      }
    }
    starts_.push_back(count);
  }

  int64_t tree_count() const { return std::ssize(tree_ids_); }
  int64_t start(int64_t tree) const { return starts_[tree]; }
  int64_t node_at(int64_t rank) const { return order_.empty() ? rank : order_[rank]; }

  int64_t find(int64_t tree_id, int64_t id) {
    if (tree_ >= tree_ids_.size() || tree_ids_[tree_] != tree_id) {
      tree_ = std::ranges::lower_bound(tree_ids_, tree_id) - tree_ids_.begin();
      SARD_REQUIRE(tree_ < tree_ids_.size() && tree_ids_[tree_] == tree_id, "there is no tree {}",
                   tree_id);
    }
    int64_t low = starts_[tree_];
    int64_t high = starts_[tree_ + 1];
    if (id >= 0 && id < high - low && ids_[node_at(low + id)] == id) return node_at(low + id);
    while (high - low > 1) {
      const int64_t middle = std::midpoint(low, high);
      (ids_[node_at(middle)] <= id ? low : high) = middle;
    }
    SARD_REQUIRE(ids_[node_at(low)] == id, "tree {} has no node {}", tree_id, id);
    return node_at(low);
  }

 private:
  std::pair<int64_t, int64_t> key(int64_t node) const { return {trees_[node], ids_[node]}; }

  const Ints& trees_;
  const Ints& ids_;
  Array<int32_t> order_;  // empty if they are in order
  Ints tree_ids_;
  Ints starts_;
  size_t tree_ = 0;  // that was last searched
};

SplitMode split_mode(std::string_view name) {
  constexpr std::string_view kNames[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                         "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto found = std::ranges::find(kNames, name);
  SARD_REQUIRE(found != std::end(kNames), "'{}' is not a node mode", name);
  return static_cast<SplitMode>(found - kNames);
}

// A tree's root is the first listed of its nodes that have no parent.
Array<TreeLink> find_roots(const NodeFinder& finder, const Array<TreeLink>& links,
                           const Array<bool>& has_parent) {
  Array<TreeLink> roots(finder.tree_count());
  for (int64_t tree = 0; tree < roots.size(); ++tree) {
    int64_t root = links.size();
    for (int64_t rank = finder.start(tree); rank < finder.start(tree + 1); ++rank) {
      const int64_t node = finder.node_at(rank);
      if (!has_parent[node]) root = std::min(root, node);
    }
    SARD_REQUIRE(root < links.size(), "the nodes of a tree form a loop");
    roots[tree] = links[root];
  }
  return roots;
}

void read_votes(const Attributes& attributes, const std::string& prefix, NodeFinder& finder,
                const Array<TreeLink>& links, ForestSource& source) {
  const RealList weights(attributes, prefix + "_weights");
  const int64_t count = weights.size();
  const Ints& trees = ints_of_length(attributes, prefix + "_treeids", count);
  const Ints& nodes = ints_of_length(attributes, prefix + "_nodeids", count);
  const Ints& targets = ints_of_length(attributes, prefix + "_ids", count);
  const std::string target_name = "an entry of " + prefix + "_ids";
  const bool zeros_matter =
      source.aggregate == kernels::Aggregate::kMin || source.aggregate == kernels::Aggregate::kMax;

  // A counting sort by leaf. Old converters also give votes to splits, which no row ends on.
  kernels::LeafVotes& votes = source.votes;
  votes.starts = Array<int32_t>(links.size() - source.splits.size() + 1, 0);
  const Array<TreeLink> voters(count);
  for (int64_t vote = 0; vote < count; ++vote) {
    position_below(targets[vote], source.target_count, target_name);
    const TreeLink voter = links[finder.find(trees[vote], nodes[vote])];
    voters[vote] = zeros_matter || weights[vote] != 0 ? voter : 0;
    if (kernels::is_leaf(voters[vote])) ++votes.starts[~voter];
  }
  std::partial_sum(votes.starts.begin(), votes.starts.end(), votes.starts.begin());
  votes.targets = Array<int32_t>(votes.starts[votes.starts.size() - 1]);
  votes.weights = Array<double>(votes.targets.size());
  for (int64_t vote = count - 1; vote >= 0; --vote) {
    if (!kernels::is_leaf(voters[vote])) continue;
    const int32_t place = --votes.starts[~voters[vote]];
    votes.targets[place] = static_cast<int32_t>(targets[vote]);
    votes.weights[place] = weights[vote];
  }
}

void read_leaves(const Attributes& attributes, ForestSource& source) {
  const Tensor weights = as_doubles(attributes, "leaf_weights");
  const Ints& targets = ints_of_length(attributes, "leaf_targetids", weights.size());
  kernels::LeafVotes& votes = source.votes;
  votes = {Array<int32_t>(weights.size() + 1), Array<int32_t>(weights.size()),
           Array<double>(weights.size())};
  std::iota(votes.starts.begin(), votes.starts.end(), 0);
  std::ranges::transform(targets, votes.targets.begin(), [&](int64_t target) {
    return position_below(target, source.target_count, "an entry of leaf_targetids");
  });
  std::ranges::copy(weights.elements<double>(), votes.weights.begin());
}

void read_members(const Attributes& attributes, ForestSource& source) {
  const Tensor given =
      attributes.has("membership_values") ? as_doubles(attributes, "membership_values") : Tensor();
  SARD_REQUIRE(given.size() <= kMostEntries, ErrorCode::kUnsupported,
               "membership_values has too many entries: {}", given.size());
  // The last set may lack its NaN.
  source.members = Array<double>(given.size() + 1, std::nan(""));
  std::ranges::copy(given.elements<double>(), source.members.begin());
  int32_t next = 0;
  for (kernels::TreeSplit& split : source.splits) {
    if (split.mode != SplitMode::kMember) continue;
    SARD_REQUIRE(next < given.size(), "membership_values has fewer sets than the nodes test");
    split.first_member = next;
    while (!std::isnan(source.members[next])) ++next;
    ++next;
  }
}

}  // namespace

RealList::RealList(const Attributes& attributes, const std::string& name)
    : floats_(attributes.get_floats(name)) {
  const std::string tensor_name = name + "_as_tensor";
  if (attributes.has(tensor_name)) doubles_ = as_doubles(attributes, tensor_name);
  SARD_REQUIRE(floats_.empty() || doubles_.size() == 0, "only one of {} and {} may be given", name,
               tensor_name);
}

void read_numbered_trees(const Attributes& attributes, const std::string& prefix,
                         ForestSource& source) {
  const Strings& modes = attributes.get_strings("nodes_modes");
  const int64_t count = std::ssize(modes);
  const Ints& trees = ints_of_length(attributes, "nodes_treeids", count);
  const Ints& if_true = ints_of_length(attributes, "nodes_truenodeids", count);
  const Ints& if_false = ints_of_length(attributes, "nodes_falsenodeids", count);
  const RealList thresholds(attributes, "nodes_values");
  require_entries("nodes_values", thresholds.size(), count);
  const SplitFields fields(attributes, count);
  NodeFinder finder(trees, ints_of_length(attributes, "nodes_nodeids", count));

  const Array<TreeLink> links(count);
  TreeLink split_count = 0;
  for (TreeLink node = 0; node < count; ++node) {
    const bool leaf = modes[node] == std::string_view("LEAF");
    links[node] = leaf ? ~(node - split_count) : split_count;
    split_count += leaf ? 0 : 1;
  }
  source.splits = Array<kernels::TreeSplit>(split_count);
  const Array<bool> has_parent(count, false);
  for (int64_t node = 0; node < count; ++node) {
    if (kernels::is_leaf(links[node])) continue;
    const auto link_to = [&](int64_t id) {
      const int64_t child = finder.find(trees[node], id);
      has_parent[child] = true;
      return links[child];
    };
    kernels::TreeSplit& split = source.splits[links[node]];
    split = {.threshold = thresholds[node],
             .if_true = link_to(if_true[node]),
             .if_false = link_to(if_false[node]),
             .mode = split_mode(modes[node])};
    fields.fill(node, split);
  }
  source.roots = find_roots(finder, links, has_parent);
  read_votes(attributes, prefix, finder, links, source);
}

void read_indexed_trees(const Attributes& attributes, ForestSource& source) {
  read_leaves(attributes, source);
  const Tensor thresholds = as_doubles(attributes, "nodes_splits");
  const int64_t count = thresholds.size();
  const Ints modes = to_integers(attributes.get_tensor("nodes_modes"));
  require_entries("nodes_modes", std::ssize(modes), count);
  const Ints& if_true = ints_of_length(attributes, "nodes_truenodeids", count);
  const Ints& if_false = ints_of_length(attributes, "nodes_falsenodeids", count);
  const Ints& true_is_leaf = ints_of_length(attributes, "nodes_trueleafs", count);
  const Ints& false_is_leaf = ints_of_length(attributes, "nodes_falseleafs", count);
  const SplitFields fields(attributes, count);
  const auto link_to = [&](int64_t position, int64_t leaf) {
    return leaf != 0 ? ~position_below(position, source.votes.weights.size(), "a leaf's position")
                     : position_below(position, count, "a node's position");
  };
  constexpr int64_t kModeCount = static_cast<int64_t>(SplitMode::kMember) + 1;
  source.splits = Array<kernels::TreeSplit>(count);
  for (int64_t node = 0; node < count; ++node) {
    source.splits[node] = {
        .threshold = thresholds.data<double>()[node],
        .if_true = link_to(if_true[node], true_is_leaf[node]),
        .if_false = link_to(if_false[node], false_is_leaf[node]),
        .mode = static_cast<SplitMode>(position_below(modes[node], kModeCount, "a node mode"))};
    fields.fill(node, source.splits[node]);
  }
  read_members(attributes, source);
  const Ints& roots = attributes.get_ints("tree_roots");
  source.roots = Array<TreeLink>(std::ssize(roots));
  std::ranges::transform(roots, source.roots.begin(),
                         [&](int64_t root) { return link_to(root, 0); });
}

}  // namespace sard::ops
