#include "toolbox/tune.h"

#include <nlohmann/json.hpp>

#include "base/paths.h"
#include "toolbox/compare.h"
#include "toolbox/report.h"

namespace sard::toolbox {
namespace {

using vulkan::Choice;
using vulkan::Tuning;

class Tuner {
 public:
  Tuner(const std::filesystem::path& path, SessionOptions options, std::shared_ptr<Tuning> tuning,
        std::span<const Value* const> inputs, double seconds)
      : tuning_(*tuning),
        inputs_(inputs),
        seconds_(seconds),
        least_allowed_(options.precision_or_default() == Precision::kFloat16 ? 1e-2 : 1e-4),
        expected_(run_session(Session(path, on_cpu(options)), inputs)),
        session_(path, (options.tuning = std::move(tuning), options)) {
    SARD_REQUIRE(session_.device().has_regions(), ErrorCode::kUnsupported,
                 "no node of this model is worth running on the GPU, so there is nothing to tune");
  }

  // Says whether there are more.
  bool try_candidates(size_t number) {
    Tuning::Trial trial = {number};
    use(&trial);
    const double error = checked_run();
    if (number == 0) {
      SARD_REQUIRE(error <= kWrong,
                   "the GPU's results differ from the CPU's by {:.2g} of the largest; "
                   "`sard compare --against device=cpu` shows where",
                   error);
      SARD_REQUIRE(!trial.nanoseconds.empty(), ErrorCode::kUnsupported,
                   "nothing was timed: the GPU has no clock, cannot take these sizes, or runs no "
                   "kernel that has candidates");
      allowed_ = std::max(least_allowed_, 4 * error);
    }
    repeat([&] {
      trial.nanoseconds.clear();
      run_session(session_, inputs_);
      for (const auto& [choice, time] : trial.nanoseconds) {
        // A kernel that has run out of candidates repeats its default, which is not to blame.
        const auto found = results_.try_emplace(choice, Result{time, error, number}).first;
        found->second.nanoseconds = std::min(found->second.nanoseconds, time);
      }
    });
    use(nullptr);
    return trial.has_more;
  }

  Json choose_winners() {
    std::map<std::string, std::vector<std::pair<std::string, Result>>> by_work;
    for (const auto& [choice, result] : results_) {
      by_work[choice.work].emplace_back(choice.candidate, result);
      tuning_.winners.erase(choice.work);
    }
    Json report = {{"default_ms", time_runs()}, {"kernels", Json::array()}};
    for (auto& [work, results] : by_work) {
      std::ranges::sort(results, {}, [](const auto& entry) { return entry.second.number; });
      const auto winner = std::ranges::min_element(results, {}, [&](const auto& entry) {
        const Result& result = entry.second;
        return result.error > allowed_ ? INFINITY
                                       : result.nanoseconds * (result.number > 0 ? kLeastGain : 1);
      });
      tuning_.winners[work] = winner->first;
      Json candidates = Json::array();
      for (const auto& [name, result] : results) {
        candidates.push_back({{"name", name},
                              {"us", result.nanoseconds / 1e3},
                              {"error", result.error},
                              {"agrees", result.error <= allowed_}});
      }
      report["kernels"].push_back(
          {{"work", work}, {"winner", winner->first}, {"candidates", candidates}});
    }
    report["tuned_ms"] = time_runs();
    const double error = checked_run();
    SARD_REQUIRE(error <= allowed_, "together, the winners differ from the CPU by {:.2g}", error);
    report["error"] = error;
    return report;
  }

 private:
  // No rounding explains this much of the largest output.
  static constexpr double kWrong = 0.25;
  // Over the default, so that noise does not decide.
  static constexpr double kLeastGain = 1.03;
  // About as many as a model has, with the two runs of timing at the end.
  static constexpr double kTrials = 16;

  struct Result {
    double nanoseconds;
    double error;  // of the model's outputs, in the first trial that had it
    size_t number;
  };

  static SessionOptions on_cpu(SessionOptions options) {
    options.device.reset();
    options.precision = Precision::kFloat;
    options.cache.folder = "";
    return options;
  }

  void use(Tuning::Trial* trial) {
    tuning_.trial = trial;
    ++tuning_.version;
  }

  double checked_run() const {
    const std::vector<Value> outputs = run_session(session_, inputs_);
    double error = 0;
    for (size_t index = 0; index < outputs.size(); ++index)
      error = std::max(error, relative_error(outputs[index], expected_[index]));
    return error;
  }

  // Half of a trial's time is left for compiling its shaders.
  void repeat(FunctionRef<void()> run) const {
    const auto end = static_cast<double>(os::monotonic_time()) + seconds_ * 1e9 / kTrials / 2;
    do {
      run();
    } while (static_cast<double>(os::monotonic_time()) < end);
  }

  double time_runs() {
    use(nullptr);
    run_session(session_, inputs_);
    int64_t best = INT64_MAX;
    repeat([&] {
      const int64_t began = os::monotonic_time();
      run_session(session_, inputs_);
      best = std::min(best, os::monotonic_time() - began);
    });
    return static_cast<double>(best) / 1e6;
  }

  Tuning& tuning_;
  std::span<const Value* const> inputs_;
  double seconds_;
  double least_allowed_;
  std::vector<Value> expected_;
  Session session_;
  double allowed_ = 0;
  std::map<Choice, Result> results_;
};

}  // namespace

std::string tune(const std::filesystem::path& path, SessionOptions options,
                 std::span<const Value* const> inputs, double seconds,
                 FunctionRef<void(size_t)> announce) {
  SARD_REQUIRE(options.device, ErrorCode::kInvalidArgument,
               "only a GPU is tuned; select one, as with --device vulkan");
  SARD_REQUIRE(seconds >= 0, ErrorCode::kInvalidArgument, "the seconds must be 0 or more");
  const cache::Folder folder(options.cache);
  const std::filesystem::path file = Tuning::path_in(folder.path(), *options.device);
  const auto tuning = std::make_shared<Tuning>(Tuning::read(file));
  tuning->costs = vulkan::measure_transfers(*options.device);
  tuning->write(file);  // A folder that cannot be written shows before the wait.
  Tuner tuner(path, std::move(options), tuning, inputs, seconds);
  size_t number = 0;
  do {
    announce(number);
  } while (tuner.try_candidates(number++));
  Json report = tuner.choose_winners();
  tuning->write(file);
  report.update({{"launch_us", tuning->costs.launch / 1e3},
                 {"byte_ns", tuning->costs.byte},
                 {"folder", utf8_of(std::filesystem::absolute(folder.path()))}});
  return to_text(report);
}

}  // namespace sard::toolbox
