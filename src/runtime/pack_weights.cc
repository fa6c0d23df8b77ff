#include "runtime/pack_weights.h"

#include <atomic>
#include <mutex>

#include "base/page_heap.h"
#include "registry/operator.h"

namespace sard {
namespace {

// Less than this is packed before another thread would have woken.
constexpr int64_t kMinSharedBytes = int64_t{4} << 20;

// `changing` guards the graph's list of values and their uses.
class Packer final : public PackContext {
 public:
  Packer(Graph& graph, NodeId node, std::mutex& changing)
      : graph_(graph), id_(node), node_(graph.node(node)), changing_(changing) {}

  const Tensor* constant(size_t index) const override {
    const std::lock_guard lock(changing_);
    return graph_.constant(node_.input(index));
  }

  void release(size_t index) override {
    if (constant(index) != nullptr) released_.push_back(index);
  }

  void pack() {
    try {
      node_.op->pack(*this);
    } catch (Error& error) {
      error.add_context(describe(node_));
      throw;
    }
    node_.attributes = {};
    const std::lock_guard lock(changing_);
    for (const size_t index : released_) hollow_out(index);
  }

 private:
  // The input becomes a constant of its own that has a shape and no elements.
  void hollow_out(size_t index) {
    GraphValue& source = graph_.value(node_.inputs[index]);
    const ValueId shell = graph_.add_value();
    graph_.value(shell).info = source.info;
    graph_.value(shell).constant =
        Tensor::borrow(source.constant->type(), source.constant->shape(), nullptr);
    graph_.set_input(id_, index, shell);
    if (source.uses.empty() && source.output_uses == 0) source.constant.reset();
  }

  Graph& graph_;
  NodeId id_;
  Node& node_;
  std::mutex& changing_;
  std::vector<size_t> released_;
};

int64_t constant_bytes(const Graph& graph) {
  int64_t bytes = 0;
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    if (const Tensor* constant = graph.constant(id)) bytes += constant->byte_size();
  }
  return bytes;
}

}  // namespace

void pack_weights(Graph& graph, Threads threads) {
  const std::vector<NodeId> order = graph.sorted_nodes();
  if (constant_bytes(graph) < kMinSharedBytes) threads = Threads();
  std::mutex changing;
  std::atomic<size_t> next = 0;
  // In the order of running, which keeps weights near those that are read next.
  threads.for_each(threads.count(), [&](int64_t, int) {
    const page_heap::Scope loading;
    for (size_t index = next++; index < order.size(); index = next++)
      Packer(graph, order[index], changing).pack();
  });
}

}  // namespace sard
