// A session's prepacked weights, keyed by constant, layout and precision.
#pragma once

#include <any>
#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "base/threads.h"
#include "ir/graph.h"

namespace sard {

class WeightStore {
 public:
  // One that is to be archived with its graph leaves the nodes their attributes.
  explicit WeightStore(bool is_archived = false) : is_archived_(is_archived) {}

  // Has each operator prepack its constants, in subgraphs too, and frees those that no other reads.
  // A store serves one graph, since it knows constants by their addresses.
  void prepack(Graph& graph, Threads threads);

  // After `prepack`. One that has been read serves the graph that was archived with it.
  void transfer(Archive& archive);

 private:
  class Packer;

  struct Entry {
    std::mutex making;
    std::any weights;
    AnyTransfer transfer = nullptr;
  };

  std::mutex changing_;  // guards the entries, and the graph's values and their uses
  std::map<std::string, int32_t> numbers_;  // of the entries
  std::deque<Entry> entries_;
  std::deque<std::vector<int32_t>> requests_;  // the entries that each node has asked for, in turn
  size_t packed_nodes_ = 0;
  bool is_archived_;
  bool was_read_ = false;
};

}  // namespace sard
