// sard bench
#include <chrono>

#include "base/output_file.h"
#include "input_arguments.h"
#include "model_arguments.h"
#include "profile_report.h"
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

class Bench final : public Command {
 public:
  void declare(Arguments& arguments) override {
    model_.declare(arguments);
    inputs_.declare(arguments);
    arguments.push_back({"--seconds S", &seconds_, "How long to measure (default: 2)"});
    arguments.push_back({"--runs N", &runs_, "Measure exactly this many runs instead"});
    arguments.push_back({"--profile", &profiles_, "Show the time of each operator and node"});
    arguments.push_back({"--trace FILE", &trace_path_, "Profile, and write a Chrome trace"});
  }

  Json execute() override {
    if (!(seconds_ > 0) || runs_ < 0) refuse("--seconds and --runs must be positive");
    inputs_.require_not_read(trace_path_);
    const Clock::time_point start = Clock::now();
    profiles_ |= !trace_path_.empty();
    Options options;
    if (profiles_) options.enable_profiling();
    progress->begin("loading");
    const Session session = model_.load(std::move(options));
    Json report = {{"load_ms", milliseconds_since(start)}, {"threads", session.threads()}};
    progress->begin("the first run");
    const Inputs inputs = inputs_.completed(model_, session, [&](const Inputs& values) {
      report["first_run_ms"] = timed_run(session, values);
    });
    report["invented"] = inputs_.invented();
    Json& described = report["inputs"] = Json::array();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].handle() == nullptr) continue;
      described.push_back({{"name", session.inputs()[i].name}});
      described.back().update(to_json(inputs[i], 0));
    }
    progress->begin("timing");
    if (profiles_) session.take_profile();  // The first run is not typical.
    const std::vector<double> times = sorted_times(session, inputs);
    report["runs"] = times.size();
    report["min_ms"] = times.front();
    report["median_ms"] = times[times.size() / 2];
    report["p90_ms"] = times[times.size() * 9 / 10];
    report["max_ms"] = times.back();
    if (profiles_) report["profile"] = profile_of(session, std::ssize(times));
    return report;
  }

  void print(const Json& report) const override {
    InputArguments::print_invented(report);
    std::vector<Row> rows;
    for (const Json& input : report["inputs"]) {
      rows.push_back({text_of(input["name"]),
                      input.contains("shape") ? " " + shape_text(input["shape"]) : ""});
    }
    rows = folded(rows);
    for (Row& row : rows) row = {"input", row[0] + row[1]};
    rows.insert(rows.end(), {{"threads", text_of(report["threads"])},
                             {"load", duration_text(report["load_ms"])},
                             {"first run", duration_text(report["first_run_ms"])},
                             {"further runs", text_of(report["runs"])},
                             {"fastest", duration_text(report["min_ms"])},
                             {"median", duration_text(report["median_ms"])},
                             {"90th percentile", duration_text(report["p90_ms"])},
                             {"slowest", duration_text(report["max_ms"])}});
    print_columns(rows);
    if (profiles_) print_profile(report["profile"]);
  }

 private:
  // With more, the trace of a small model would be too large to open.
  static constexpr size_t kMaxProfiledRuns = 100;

  Json profile_of(const Session& session, int64_t runs) const {
    const std::string trace = session.take_profile();
    if (!trace_path_.empty()) {
      model_.require_not_read(trace_path_, session);
      OutputFile file(trace_path_, OutputFile::Target::kThroughLinks);
      file.append(trace);
      file.commit();
    }
    return summarize_profile(trace, runs, session.threads());
  }

  std::vector<double> sorted_times(const Session& session, std::span<const Value> inputs) const {
    std::vector<double> times;
    const Clock::time_point start = Clock::now();
    const auto wants_more = [&] {
      if (runs_ > 0) return std::ssize(times) < runs_;
      return milliseconds_since(start) < seconds_ * 1000 &&
             !(profiles_ && times.size() >= kMaxProfiledRuns);
    };
    do {
      times.push_back(timed_run(session, inputs));
    } while (wants_more());
    std::ranges::sort(times);
    return times;
  }

  ModelArguments model_;
  InputArguments inputs_;
  double seconds_ = 2;
  int64_t runs_ = 0;
  bool profiles_ = false;
  std::string trace_path_;
};

const Registration<Bench> kBench("bench", "Time a model; inputs that have no file are random");

}  // namespace
}  // namespace sard::cli
