#include "toolbox/blame.h"

#include <queue>

namespace sard::toolbox {
namespace {

constexpr size_t kNamedNodes = 3;
// Each trial loads the model. Where all nodes err alike, no search could rank them for less.
constexpr int kMostTrials = 64;

// Neighbouring products, in the order in which they run.
struct Suspects {
  double error;
  size_t begin;
  size_t end;

  // Independent errors add as squares, so this is each one's if all are equal.
  double error_of_each() const { return error / std::sqrt(static_cast<double>(end - begin)); }
  bool operator<(const Suspects& other) const { return error_of_each() < other.error_of_each(); }
};

}  // namespace

Json blame_rounding(const Contender& rounded, std::span<const Value* const> inputs,
                    std::span<const Value> exact) {
  std::vector<std::string> products;
  std::priority_queue<Suspects> groups;
  const auto try_rounding = [&](size_t begin, size_t end) {
    SessionOptions options = rounded.options;
    options.optimized_model_path.clear();
    products.clear();
    options.may_round = [&](const Node& node) {
      products.push_back(describe(node));
      return products.size() > begin && products.size() <= end;
    };
    const std::vector<Value> outputs = run_session(Session(rounded.path, options), inputs);
    double error = 0;
    for (size_t index = 0; index < outputs.size(); ++index)
      error = std::max(error, relative_error(outputs[index], exact[index]));
    if (error > 0 && !products.empty()) groups.push({error, begin, std::min(end, products.size())});
  };
  try_rounding(0, SIZE_MAX);
  std::vector<Suspects> found;
  for (int trials = 0; !groups.empty() && found.size() < kNamedNodes;) {
    const Suspects worst = groups.top();
    groups.pop();
    if (worst.end - worst.begin == 1) {
      found.push_back(worst);
    } else if (trials < kMostTrials) {
      try_rounding(worst.begin, (worst.begin + worst.end) / 2);
      try_rounding((worst.begin + worst.end) / 2, worst.end);
      trials += 2;
    }
  }
  std::ranges::sort(found, std::greater(), &Suspects::error);
  Json nodes = Json::array();
  for (const Suspects& one : found)
    nodes.push_back({{"node", products[one.begin]}, {"error", one.error}});
  return nodes;
}

}  // namespace sard::toolbox
