// A session's prepacked weights, keyed by constant, layout and precision.
#pragma once

#include <any>
#include <map>
#include <mutex>
#include <string>

#include "base/threads.h"
#include "ir/graph.h"

namespace sard {

class WeightStore {
 public:
  // Has each operator prepack its constants, in subgraphs too, and frees those that no other reads.
  // A store serves one graph, since it knows constants by their addresses.
  void prepack(Graph& graph, Threads threads);

 private:
  class Packer;

  struct Entry {
    std::mutex making;
    std::any weights;
  };

  std::mutex changing_;  // guards the entries, and the graph's values and their uses
  std::map<std::string, Entry> entries_;
};

}  // namespace sard
