#include "kernels/forest/forest_graph.h"

#include <limits>
#include <vector>

#include "base/error.h"

namespace sard::kernels {
namespace {

Array<int32_t> count_parents(const ForestSource& source) {
  Array<int32_t> parents(source.splits.size(), 0);
  for (const TreeSplit& split : source.splits) {
    if (!is_leaf(split.if_true)) ++parents[split.if_true];
    if (!is_leaf(split.if_false)) ++parents[split.if_false];
  }
  return parents;
}

// Parents come first, and each subtree stays together.
Array<int32_t> order_splits(const ForestSource& source) {
  const Array<int32_t> waiting = count_parents(source);
  Array<int32_t> order(source.splits.size());
  // The splits that are ready form a stack, which grows down from the end of `order`.
  int64_t top = order.size();
  for (auto split = static_cast<int32_t>(order.size() - 1); split >= 0; --split) {
    if (waiting[split] == 0) order[--top] = split;
  }
  int64_t placed = 0;
  while (top < order.size()) {
    const int32_t split = order[top++];
    order[placed++] = split;
    for (const TreeLink child : {source.splits[split].if_false, source.splits[split].if_true}) {
      if (!is_leaf(child) && --waiting[child] == 0) order[--top] = child;
    }
  }
  SARD_REQUIRE(placed == order.size(), "the nodes of a tree form a loop");
  return order;
}

TreeLink if_member(const TreeSplit& split) {
  return split.mode == SplitMode::kNeq ? split.if_false : split.if_true;
}

TreeLink if_stranger(const TreeSplit& split) {
  return split.mode == SplitMode::kNeq ? split.if_true : split.if_false;
}

// Converters write a set as a chain of equality tests that share one child.
bool continues_set(const TreeSplit& head, const TreeSplit& next) {
  return tests_membership(next) && next.feature == head.feature &&
         if_member(next) == if_member(head);
}

}  // namespace

ForestGraph::ForestGraph(const ForestSource& source, ForestKeys& keys)
    : storage(2 * source.splits.size() + source.members.size()), roots(source.roots.size()) {
  constexpr TreeLink kMerged = -1;
  constexpr TreeLink kNextBranch = std::numeric_limits<TreeLink>::max();
  const Array<int32_t> entrances = count_parents(source);
  for (const TreeLink root : source.roots) {
    if (!is_leaf(root)) ++entrances[root];
  }
  // Where each split's first branch is. Until all are known, branches link to splits.
  const Array<TreeLink> places(source.splits.size(), 0);
  const auto add = [this](const Branch& branch) {
    storage[static_cast<int64_t>(branch_count++)] = branch;
  };
  std::vector<double> members;
  for (const int32_t index : order_splits(source)) {
    if (places[index] == kMerged) continue;
    places[index] = static_cast<TreeLink>(branch_count);
    const TreeSplit& split = source.splits[index];
    if (!tests_membership(split)) {
      bool passes_if_true = false;
      const KeyTest test = keys.order_test(split, passes_if_true);
      add(passes_if_true ? Branch{test, split.if_false, split.if_true}
                         : Branch{test, split.if_true, split.if_false});
      continue;
    }
    members.clear();
    TreeLink rest = index;
    do {
      const TreeSplit& link = source.splits[rest];
      if (rest != index) places[rest] = kMerged;
      for (const double value : compared_values(source, link)) members.push_back(value);
      if (link.nan_is_true != (link.mode == SplitMode::kNeq)) members.push_back(std::nan(""));
      rest = if_stranger(link);
    } while (!is_leaf(rest) && entrances[rest] == 1 && continues_set(split, source.splits[rest]));
    const std::vector<KeyTest> tests = keys.member_tests(split.feature, members);
    for (const KeyTest& test : tests) {
      add({test, &test == &tests.back() ? rest : kNextBranch, if_member(split)});
    }
  }
  const auto resolve = [&](TreeLink link) { return is_leaf(link) ? link : places[link]; };
  for (TreeLink index = 0; index < static_cast<TreeLink>(branch_count); ++index) {
    Branch& branch = storage[index];
    branch.if_failed = branch.if_failed == kNextBranch ? index + 1 : resolve(branch.if_failed);
    branch.if_passed = resolve(branch.if_passed);
  }
  std::transform(source.roots.begin(), source.roots.end(), roots.begin(), resolve);
}

}  // namespace sard::kernels
