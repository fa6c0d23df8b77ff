#include "toolbox/compare.h"

#include <chrono>

#include "toolbox/blame.h"
#include "toolbox/prune.h"
#include "toolbox/report.h"

namespace sard::toolbox {
namespace {

struct Results {
  std::vector<std::string> names;
  std::vector<Value> values;
  double milliseconds = 0;
  Precision precision = Precision::kFloat;

  const Value* find(const std::string& name) const {
    const auto found = std::ranges::find(names, name);
    return found != names.end() ? &values[found - names.begin()] : nullptr;
  }
};

struct ComputedValue {
  std::string name;
  std::string node;
};

// In the file's order, which is that of computing them.
std::vector<ComputedValue> computed_values(const std::filesystem::path& path) {
  Document document(path, Document::Weights::kUnread);
  remove_dead_parts(document);
  std::vector<ComputedValue> values;
  for (const NodeDocument& node : document.graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty()) values.push_back({name, describe_node(node)});
    }
  }
  return values;
}

std::vector<size_t> required_positions(const std::vector<Port>& ports) {
  std::vector<size_t> positions;
  for (size_t index = 0; index < ports.size(); ++index) {
    if (!ports[index].default_value) positions.push_back(index);
  }
  return positions;
}

// The fastest of as many runs as half a second allows, up to 20.
double time_runs(const Session& session, std::span<const Value* const> inputs) {
  double fastest = INFINITY;
  double total = 0;
  for (int runs = 0; runs < 20 && total < 500; ++runs) {
    const auto start = std::chrono::steady_clock::now();
    run_session(session, inputs);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    fastest = std::min(fastest, time.count());
    total += time.count();
  }
  return fastest;
}

class Comparison {
 public:
  Comparison(const Contender& first, const Contender& second, std::span<const Value* const> inputs,
             Tolerance tolerance)
      : first_(first), second_(second), inputs_(inputs), tolerance_(tolerance) {}

  Json run() {
    const auto [left, right] = run_both({});
    const auto is_shared = [&, &right = right](const std::string& name) {
      return right.find(name);
    };
    const bool by_position =
        left.names.size() == right.names.size() && std::ranges::none_of(left.names, is_shared);
    Json outputs = Json::array();
    const auto add_unmatched = [&](const std::string& name, std::string_view owner) {
      outputs.push_back({{"name", name},
                         {"same", false},
                         {"difference", fmt::format("only the {} model has it", owner)}});
    };
    for (size_t index = 0; index < left.names.size(); ++index) {
      const Value* other = by_position ? &right.values[index] : right.find(left.names[index]);
      if (other == nullptr) {
        add_unmatched(left.names[index], "first");
        continue;
      }
      outputs.push_back({{"name", left.names[index]}});
      outputs.back().update(compare_values(left.values[index], *other, tolerance_));
      outputs.back()["error"] = relative_error(*other, left.values[index]);
    }
    for (const std::string& name : right.names) {
      if (!by_position && left.find(name) == nullptr) add_unmatched(name, "second");
    }
    const bool same =
        std::ranges::all_of(outputs, [](const Json& output) { return output["same"] == true; });
    Json report = {{"ok", same},
                   {"first_ms", left.milliseconds},
                   {"second_ms", right.milliseconds},
                   {"outputs", outputs},
                   {"first_difference", same ? Json() : locate()}};
    if (first_.path == second_.path && left.names == right.names &&
        (left.precision == Precision::kFloat) != (right.precision == Precision::kFloat)) {
      report["rounded_nodes"] = left.precision == Precision::kFloat
                                    ? blame_rounding(second_, inputs_, left.values)
                                    : blame_rounding(first_, inputs_, right.values);
    }
    return report;
  }

 private:
  // By name, or by position if the models have no name in common.
  std::vector<const Value*> inputs_for(const std::vector<Port>& ports,
                                       const std::vector<Port>& first_ports) const {
    std::vector<const Value*> inputs(ports.size());
    for (size_t index = 0; index < inputs_.size(); ++index) {
      const auto port = std::ranges::find(ports, first_ports[index].name, &Port::name);
      if (port != ports.end()) inputs[port - ports.begin()] = inputs_[index];
    }
    const std::vector<size_t> from = required_positions(first_ports);
    const std::vector<size_t> to = required_positions(ports);
    if (from.size() != to.size() || std::ranges::any_of(inputs, std::identity())) return inputs;
    for (size_t index = 0; index < from.size() && from[index] < inputs_.size(); ++index) {
      inputs[to[index]] = inputs_[from[index]];
    }
    return inputs;
  }

  std::array<Results, 2> run_both(std::span<const ComputedValue> fetched) const {
    std::array<Results, 2> results;
    std::vector<Port> first_ports;
    for (const bool is_first : {true, false}) {
      const Contender& contender = is_first ? first_ : second_;
      SessionOptions options = contender.options;
      if (!fetched.empty()) options.optimized_model_path.clear();
      for (const ComputedValue& value : fetched) options.extra_outputs.push_back(value.name);
      try {
        const Session session(contender.path, options);
        if (is_first) first_ports = session.inputs();
        Results& own = results[is_first ? 0 : 1];
        const std::vector<const Value*> inputs = is_first
                                                     ? std::vector(inputs_.begin(), inputs_.end())
                                                     : inputs_for(session.inputs(), first_ports);
        own.values = run_session(session, inputs);
        own.precision = options.precision_or_default();
        if (fetched.empty()) own.milliseconds = time_runs(session, inputs);
        for (const Port& port : session.outputs()) own.names.push_back(port.name);
      } catch (Error& error) {
        error.add_context(is_first ? "the first model" : "the second model");
        throw;
      }
    }
    return results;
  }

  Json first_difference(std::span<const ComputedValue> fetched) const {
    const auto [left, right] = run_both(fetched);
    for (const ComputedValue& value : fetched) {
      Json found = compare_values(*left.find(value.name), *right.find(value.name), tolerance_);
      if (found["same"]) continue;
      found.erase("same");
      found.update({{"name", value.name}, {"node", value.node}});
      return found;
    }
    return {};
  }

  // Fetching a value keeps it from being fused away, which may take the difference with it. Then
  // the early values are left alone: as few of them as it takes for the difference to return.
  Json locate() const {
    Names in_second;
    for (const ComputedValue& value : computed_values(second_.path)) in_second.insert(value.name);
    std::vector<ComputedValue> shared = computed_values(first_.path);
    std::erase_if(shared,
                  [&](const ComputedValue& value) { return !in_second.contains(value.name); });
    Json best;
    for (size_t low = 0, high = shared.size(), start = 0; low < high; start = (low + high) / 2) {
      Json found = first_difference(std::span(shared).subspan(start));
      if (found.is_null()) {
        low = start + 1;
      } else {
        high = start;
        best = std::move(found);
      }
    }
    return best;
  }

  const Contender& first_;
  const Contender& second_;
  std::span<const Value* const> inputs_;
  Tolerance tolerance_;
};

}  // namespace

std::string compare(const Contender& first, const Contender& second,
                    std::span<const Value* const> inputs, Tolerance tolerance) {
  return to_text(Comparison(first, second, inputs, tolerance).run());
}

std::vector<Value> run_session(const Session& session, std::span<const Value* const> inputs) {
  SARD_REQUIRE(inputs.size() <= session.inputs().size(), ErrorCode::kInvalidArgument,
               "the model has {} inputs, but {} were given", session.inputs().size(),
               inputs.size());
  std::vector<BoundInput> given(session.inputs().size());
  for (size_t index = 0; index < inputs.size(); ++index) given[index].value = inputs[index];
  std::vector<BoundOutput> wanted(session.outputs().size());
  for (size_t index = 0; index < wanted.size(); ++index) wanted[index].index = index;
  std::vector<Value> results(wanted.size());
  session.run({given, wanted},
              [&](size_t index, Value& result) { results[index] = std::move(result); });
  return results;
}

}  // namespace sard::toolbox
