#include "ir/graph.h"

#include <random>

#include "base/testing.h"

namespace sard {
namespace {

NodeId connect(Graph& graph, std::vector<ValueId> inputs, ValueId output) {
  return graph.add_node({.op_type = "Op", .inputs = std::move(inputs), .outputs = {output}});
}

ValueId add_input(Graph& graph) { return graph.inputs().emplace_back(graph.add_value("x")); }

TEST(Graph, SortsProducersFirstAndOtherwiseByAge) {
  Graph graph;
  const ValueId x = add_input(graph);
  const ValueId middle = graph.add_value();
  const NodeId reader = connect(graph, {middle, kAbsent, middle}, graph.add_value());
  const NodeId removed = connect(graph, {x}, graph.add_value());
  const NodeId unrelated = connect(graph, {x}, kAbsent);
  const NodeId writer = connect(graph, {x}, middle);
  graph.remove_node(removed);
  EXPECT_EQ(graph.sorted_nodes(), (std::vector{writer, reader, unrelated}));
  EXPECT_EQ(graph.value(x).uses.size(), 2U);
}

TEST(Graph, TheOrderFollowsEveryEdit) {
  Graph graph;
  const ValueId x = add_input(graph);
  const ValueId middle = graph.add_value();
  const NodeId first = connect(graph, {x}, graph.add_value());
  EXPECT_EQ(graph.sorted_nodes(), std::vector{first});
  const NodeId second = connect(graph, {}, middle);
  EXPECT_EQ(graph.sorted_nodes(), (std::vector{first, second}));
  graph.set_input(first, 0, middle);
  EXPECT_EQ(graph.sorted_nodes(), (std::vector{second, first}));
  graph.replace_uses(middle, x);
  EXPECT_EQ(graph.sorted_nodes(), (std::vector{first, second}));
  graph.remove_node(first);
  EXPECT_EQ(graph.sorted_nodes(), std::vector{second});
}

TEST(Graph, SortsALongChainWithoutRecursion) {
  constexpr int kLength = 100'000;
  Graph graph;
  ValueId output = graph.add_value();
  for (int link = 0; link < kLength; ++link) {
    const ValueId input = graph.add_value();
    connect(graph, {input}, std::exchange(output, input));
  }
  EXPECT_EQ(graph.sorted_nodes().front(), kLength - 1);
}

TEST(Graph, NamesAValueOnACycle) {
  Graph graph;
  const ValueId loop = graph.add_value("loop");
  connect(graph, {loop}, loop);
  EXPECT_FAILS_AS(kInvalidModel, "cycle through value 'loop'", graph.sorted_nodes());
}

TEST(Graph, ReplacingUsesRedirectsNodesAndOutputs) {
  Graph graph;
  const ValueId x = add_input(graph);
  const ValueId constant = graph.add_constant(Tensor::scalar(1.0F));
  const NodeId reader = connect(graph, {x, constant, x}, graph.add_value());
  graph.set_outputs({x, constant, x});
  graph.replace_uses(x, constant);
  EXPECT_EQ(graph.node(reader).inputs, std::vector(3, constant));
  EXPECT_EQ(graph.outputs(), std::vector(3, constant));
  EXPECT_EQ(graph.value(constant).output_uses, 3);
  EXPECT_EQ(graph.value(x).output_uses, 0);
  EXPECT_TRUE(graph.value(x).uses.empty());
}

TEST(Graph, UseListsSurviveRandomEdits) {
  Graph graph;
  for (int input = 0; input < 5; ++input) add_input(graph);
  for (int node = 0; node < 8; ++node) connect(graph, {0, 0, 0}, kAbsent);
  std::minstd_rand random(1);
  const auto below = [&](int limit) { return static_cast<int32_t>(random() % limit); };
  for (int edit = 0; edit < 2000; ++edit) {
    switch (below(4)) {
      case 0: graph.replace_uses(below(5), below(5)); break;
      case 1: graph.set_inputs(below(8), {below(5), below(5), kAbsent}); break;
      default: graph.set_input(below(8), below(3), below(6) - 1);
    }
    graph.verify();
    int64_t unlisted = 0;
    for (NodeId node = 0; node < 8; ++node) {
      unlisted += 3 - std::ranges::count(graph.node(node).inputs, kAbsent);
    }
    for (const ValueId input : graph.inputs()) unlisted -= std::ssize(graph.value(input).uses);
    ASSERT_EQ(unlisted, 0);
  }
}

TEST(Graph, ConstantsOwnTheirElements) {
  Graph graph;
  float number = 1;
  const ValueId id = graph.add_constant(Tensor::borrow(DType::kFloat32, {1}, &number));
  number = 2;
  EXPECT_EQ(*graph.constant(id)->data<float>(), 1);
  EXPECT_EQ(graph.constant(kAbsent), nullptr);
}

TEST(Graph, CapturesFollowANodesOwnInputs) {
  Node node = {.inputs = {10, 11, 12, 13}};
  node.subgraphs.push_back({"then_branch", nullptr, 2});
  node.subgraphs.push_back({"else_branch", nullptr, 1});
  EXPECT_EQ(node.input(0), 10);
  EXPECT_EQ(node.input(1), kAbsent);
  EXPECT_EQ(node.first_capture(1), 3U);
}

TEST(Graph, VerifyingFindsBrokenLinks) {
  Graph graph;
  const ValueId x = add_input(graph);
  const ValueId y = graph.add_value("y");
  const NodeId node = connect(graph, {x}, y);
  graph.set_outputs({y});
  graph.node(node).inputs[0] = kAbsent;
  EXPECT_FAILS_AS(kInternal, "'x' has a stale use", graph.verify());
  graph.node(node).inputs[0] = x;
  graph.remove_node(node);
  EXPECT_FAILS_AS(kInternal, "'y' has 0 sources", graph.verify());
}

}  // namespace
}  // namespace sard
