// sard bench
#include <chrono>

#include "input_arguments.h"
#include "model_arguments.h"
#include "text.h"
#include "value_json.h"

namespace sard::cli {
namespace {

using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double timed_run(const Session& session, std::span<const Value> inputs) {
  const Clock::time_point start = Clock::now();
  session.run(inputs);
  return milliseconds_since(start);
}

std::string duration_text(const Json& milliseconds) {
  const double time = milliseconds.get<double>();
  return time < 1 ? fmt::format("{:.2f} us", time * 1000) : fmt::format("{:.2f} ms", time);
}

class Bench final : public Command {
 public:
  void declare(Arguments& arguments) override {
    model_.declare(arguments);
    inputs_.declare(arguments);
    arguments.push_back({"--seconds S", &seconds_, "How long to measure (default: 2)"});
    arguments.push_back({"--runs N", &runs_, "Measure exactly this many runs instead"});
  }

  Json execute() override {
    if (!(seconds_ > 0) || runs_ < 0) refuse("--seconds and --runs must be positive");
    const Clock::time_point start = Clock::now();
    const Session session = model_.load();
    Json report = {{"load_ms", milliseconds_since(start)}, {"threads", session.threads()}};
    const std::vector<Value> inputs = inputs_.values(session, true);
    Json& described = report["inputs"] = Json::array();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].handle() == nullptr) continue;
      described.push_back({{"name", session.inputs()[i].name}});
      described.back().update(to_json(inputs[i], 0));
    }
    report["first_run_ms"] = timed_run(session, inputs);
    const std::vector<double> times = sorted_times(session, inputs);
    report["runs"] = times.size();
    report["min_ms"] = times.front();
    report["median_ms"] = times[times.size() / 2];
    report["p90_ms"] = times[times.size() * 9 / 10];
    report["max_ms"] = times.back();
    return report;
  }

  void print(const Json& report) const override {
    std::vector<Row> rows;
    for (const Json& input : report["inputs"]) {
      const std::string shape = input.contains("shape") ? " " + shape_text(input["shape"]) : "";
      rows.push_back({"input", text_of(input["name"]) + shape});
    }
    rows.insert(rows.end(), {{"threads", text_of(report["threads"])},
                             {"load", duration_text(report["load_ms"])},
                             {"first run", duration_text(report["first_run_ms"])},
                             {"further runs", text_of(report["runs"])},
                             {"fastest", duration_text(report["min_ms"])},
                             {"median", duration_text(report["median_ms"])},
                             {"90th percentile", duration_text(report["p90_ms"])},
                             {"slowest", duration_text(report["max_ms"])}});
    print_columns(rows);
  }

 private:
  std::vector<double> sorted_times(const Session& session, std::span<const Value> inputs) const {
    std::vector<double> times;
    const Clock::time_point start = Clock::now();
    do {
      times.push_back(timed_run(session, inputs));
    } while (runs_ > 0 ? std::ssize(times) < runs_ : milliseconds_since(start) < seconds_ * 1000);
    std::ranges::sort(times);
    return times;
  }

  ModelArguments model_;
  InputArguments inputs_;
  double seconds_ = 2;
  int64_t runs_ = 0;
};

const Registration<Bench> kBench("bench", "Time a model; inputs that have no file are random");

}  // namespace
}  // namespace sard::cli
