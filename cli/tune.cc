// sard tune
#include "input_arguments.h"
#include "text.h"
#include "tool_calls.h"

namespace sard::cli {
namespace {

class Tune final : public Command {
 public:
  void declare(Arguments& arguments) override {
    declare_loading(model_, arguments);
    inputs_.declare(arguments);
    arguments.push_back({"--seconds S", &seconds_, "About how long to take (default: 60)"});
  }

  Json execute() override {
    ModelArguments on_cpu = model_;
    on_cpu.use_cpu_alone();
    const Inputs inputs = [&] {
      const Session session = on_cpu.load(std::move(Options().set_cache_folder("")));
      return inputs_.completed(on_cpu, session, [&](const Inputs& values) { session.run(values); });
    }();
    const auto announce = +[](void* line, size_t trial) {
      static_cast<ProgressLine*>(line)->begin(
          fmt::format("trying each kernel's candidate {}", trial + 1));
    };
    Json report =
        call_tool(sard_model_tune, model_.path().c_str(), model_.settings_with_cache().handle(),
                  handles_of(inputs).data(), inputs.size(), seconds_, announce, progress);
    report["invented"] = inputs_.invented();
    return report;
  }

  void print(const Json& report) const override {
    InputArguments::print_invented(report);
    std::vector<Row> rows = {{"work", "winner", "default", "tuned", "candidates"}};
    for (const Json& kernel : report["kernels"]) {
      const Json& candidates = kernel["candidates"];
      const Json& winner = *std::ranges::find(candidates, kernel["winner"],
                                              [](const Json& one) { return one["name"]; });
      const auto wrong =
          std::ranges::count_if(candidates, [](const Json& one) { return !one["agrees"]; });
      rows.push_back({text_of(kernel["work"]), text_of(winner["name"]),
                      duration_text(candidates[0]["us"].get<double>() / 1e3),
                      duration_text(winner["us"].get<double>() / 1e3),
                      fmt::format("{}{}", candidates.size(),
                                  wrong > 0 ? fmt::format(", {} in a wrong run", wrong) : "")});
    }
    print_columns(rows);
    fmt::print(
        "\nA run took {}, and now takes {}. A launch takes {}, and a megabyte's transfer {}.\n"
        "Sessions use this with SARD_CACHE={}, or with that folder as --cache or cache_folder.\n",
        duration_text(report["default_ms"]), duration_text(report["tuned_ms"]),
        duration_text(report["launch_us"].get<double>() / 1e3), duration_text(report["byte_ns"]),
        text_of(report["folder"]));
  }

 private:
  ModelArguments model_;
  InputArguments inputs_;
  double seconds_ = 60;
};

const Registration<Tune> kTune("tune", "Find the fastest shapes of a model's kernels on a GPU");

}  // namespace
}  // namespace sard::cli
