#include "runtime/weight_store.h"

#include <atomic>

#include "base/page_heap.h"
#include "registry/operator.h"

namespace sard {
namespace {

// Less than this is packed before another thread would have woken.
constexpr int64_t kMinSharedBytes = int64_t{4} << 20;

int64_t constant_bytes(const Graph& graph) {
  int64_t bytes = 0;
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    if (const Tensor* constant = graph.constant(id)) bytes += constant->byte_size();
  }
  return bytes;
}

}  // namespace

class WeightStore::Packer final : public PackContext {
 public:
  Packer(WeightStore& store, Graph& graph, NodeId node, std::vector<int32_t>& requests)
      : store_(store), graph_(graph), id_(node), node_(graph.node(node)), requests_(requests) {}

  const Tensor* constant(size_t index) const override {
    const std::lock_guard lock(store_.changing_);
    return graph_.constant(node_.input(index));
  }

  Precision precision() const override { return node_.precision; }

  std::optional<Dims> shape(size_t index) const override {
    const std::lock_guard lock(store_.changing_);
    return graph_.value(node_.input(index)).info.shape;
  }

  void pack() {
    try {
      node_.op->pack(*this);
    } catch (Error& error) {
      error.add_context(describe(node_));
      throw;
    }
    if (store_.is_archived_) {
      node_.op->remember(node_.attributes);
    } else {
      node_.attributes = {};
    }
    const std::lock_guard lock(store_.changing_);
    for (const size_t index : packed_) hollow_out(index);
  }

 private:
  const std::any& find_or_make(std::initializer_list<size_t> inputs, std::string key,
                               FunctionRef<std::any()> make, AnyTransfer transfer) override {
    if (store_.was_read_) {
      Entry& entry = store_.entries_.at(requests_.at(asked_++));
      return entry.weights.has_value() ? entry.weights
                                       : entry.weights = make();  // which fails again
    }
    key += fmt::format("; precision {}", static_cast<int>(precision()));
    for (const size_t index : inputs) {
      const Tensor* source = constant(index);
      key += source == nullptr ? "; none"
                               : fmt::format("; {}{} at {}", source->type(), source->shape(),
                                             fmt::ptr(source->bytes()));
    }
    std::unique_lock lock(store_.changing_);
    const auto [numbered, is_new] = store_.numbers_.try_emplace(key, store_.entries_.size());
    Entry& entry = is_new ? store_.entries_.emplace_back() : store_.entries_[numbered->second];
    requests_.push_back(numbered->second);
    lock.unlock();
    const std::lock_guard making(entry.making);
    if (!entry.weights.has_value()) entry.weights = make();
    entry.transfer = transfer;
    std::ranges::copy_if(inputs, std::back_inserter(packed_),
                         [&](size_t index) { return constant(index) != nullptr; });
    return entry.weights;
  }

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

  WeightStore& store_;
  Graph& graph_;
  NodeId id_;
  Node& node_;
  std::vector<int32_t>& requests_;
  size_t asked_ = 0;
  std::vector<size_t> packed_;
};

void WeightStore::prepack(Graph& graph, Threads threads) {
  const std::vector<NodeId> order = graph.sorted_nodes();
  const Threads shared = was_read_ || constant_bytes(graph) < kMinSharedBytes ? Threads() : threads;
  const size_t first = std::exchange(packed_nodes_, packed_nodes_ + order.size());
  if (!was_read_) requests_.resize(packed_nodes_);
  std::atomic<size_t> next = 0;
  // In the order of running, which keeps weights near those that are read next.
  shared.for_each(shared.count(), [&](int64_t, int) {
    const page_heap::Scope loading;
    for (size_t index = next++; index < order.size(); index = next++)
      Packer(*this, graph, order[index], requests_.at(first + index)).pack();
  });
  for (const NodeId id : order) {
    try {
      for (const Subgraph& subgraph : graph.node(id).subgraphs) prepack(*subgraph.graph, threads);
    } catch (Error& error) {
      error.add_context(describe(graph.node(id)));
      throw;
    }
  }
}

void WeightStore::transfer(Archive& archive) {
  was_read_ = archive.is_reading();
  archive(requests_);
  entries_.resize(archive.count(entries_.size()));
  for (Entry& entry : entries_) {
    archive.address(entry.transfer);
    if (entry.transfer != nullptr) entry.transfer(archive, entry.weights);
  }
}

}  // namespace sard
