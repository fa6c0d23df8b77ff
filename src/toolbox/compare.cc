#include "toolbox/compare.h"

#include <chrono>
#include <deque>

#include "tensor/convert.h"
#include "toolbox/blame.h"
#include "toolbox/computed_values.h"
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

// As the first model has it, and as the second does.
using SharedValue = std::array<ComputedValue, 2>;

// So many times what rounding has done so far is more than rounding.
constexpr double kFaultFactor = 10;

std::vector<size_t> required_positions(const std::vector<Port>& ports) {
  std::vector<size_t> positions;
  for (size_t index = 0; index < ports.size(); ++index) {
    if (!ports[index].default_value) positions.push_back(index);
  }
  return positions;
}

// Gives numbers the types that the ports want. The inputs then point into the result.
std::deque<Value> convert_for(const std::vector<Port>& ports, std::span<const Value*> inputs) {
  std::deque<Value> copies;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Value*& input = inputs[index];
    const DType type = ports[index].info.type.element;
    if (input == nullptr || !input->is_tensor()) continue;
    const DType given = input->tensor().type();
    if (given != type && kNumberTypes.contains(given) && kNumberTypes.contains(type))
      input = &copies.emplace_back(converted(input->tensor(), type));
  }
  return copies;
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
      : first_(first), second_(second), inputs_(inputs), tolerance_(tolerance) {
    tolerance_.across_types = true;
  }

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
      const auto [in_first, in_second] =
          std::pair(is_all_nan(left.values[index]), is_all_nan(*other));
      if (!in_first && !in_second) continue;
      const char* where = !in_second ? "the first" : !in_first ? "the second" : "both";
      outputs.back().update({{"same", false}, {"difference", fmt::format("all NaN in {}", where)}});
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

  std::array<Results, 2> run_both(std::span<const SharedValue> fetched) const {
    std::array<Results, 2> results;
    std::vector<Port> first_ports;
    for (const bool is_first : {true, false}) {
      const Contender& contender = is_first ? first_ : second_;
      SessionOptions options = contender.options;
      if (!fetched.empty()) options.optimized_model_path.clear();
      for (const SharedValue& value : fetched)
        options.extra_outputs.push_back(value[is_first ? 0 : 1].fetched_name);
      try {
        const Session session(contender.path, options);
        if (is_first) first_ports = session.inputs();
        Results& own = results[is_first ? 0 : 1];
        std::vector<const Value*> inputs = is_first ? std::vector(inputs_.begin(), inputs_.end())
                                                    : inputs_for(session.inputs(), first_ports);
        const std::deque<Value> copies =
            is_first ? std::deque<Value>() : convert_for(session.inputs(), inputs);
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

  // Where a model rounds, every value differs. Then it is the first whose error leaps.
  Json first_difference(std::span<const SharedValue> fetched, double rounding) const {
    const auto [left, right] = run_both(fetched);
    Json steepest;
    double steepest_rise = 0;
    double so_far = rounding;
    for (const auto& [first, second] : fetched) {
      const Value& mine = *left.find(first.fetched_name);
      const Value& theirs = *right.find(second.fetched_name);
      Json found = compare_values(mine, theirs, tolerance_);
      if (found["same"]) continue;
      found.erase("same");
      found.update({{"name", first.name}, {"node", first.node}, {"is_gradual", false}});
      if (rounding == 0) return found;
      const double error = typical_error(theirs, mine);
      if (error >= kFaultFactor * so_far) return found;
      if (error / so_far > steepest_rise) {
        steepest_rise = error / so_far;
        steepest = std::move(found);
        steepest["is_gradual"] = true;
      }
      so_far = std::max(so_far, error);
    }
    return steepest;
  }

  // Fetching a value keeps it from being fused away, which may take the difference with it. Then
  // the early values are left alone: as few of them as it takes for the difference to return.
  Json locate() const {
    const auto [first, second] =
        std::pair(computed_values(first_.path), computed_values(second_.path));
    const double rounding =
        first.rounding != second.rounding ? std::max(first.rounding, second.rounding) : 0;
    std::map<std::string_view, const ComputedValue*> in_second;
    for (const ComputedValue& value : second.values) in_second[value.name] = &value;
    std::vector<SharedValue> shared;
    for (const ComputedValue& value : first.values) {
      const auto other = in_second.find(value.name);
      if (other == in_second.end()) continue;
      SharedValue& both = shared.emplace_back(SharedValue{value, *other->second});
      if (rounding == 0) both[0].fetched_name = both[1].fetched_name = value.name;
    }
    Json best;
    for (size_t low = 0, high = shared.size(), start = 0; low < high; start = (low + high) / 2) {
      Json found = first_difference(std::span(shared).subspan(start), rounding);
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
