// sard check
#include "text.h"
#include "tool_calls.h"

namespace sard::cli {
namespace {

class Check final : public Command {
 public:
  void declare(Arguments& arguments) override { declare_loading(model_, arguments); }

  Json execute() override {
    return call_tool(sard_model_check, model_.path().c_str(), model_.settings().handle());
  }

  void print(const Json& report) const override {
    const Json& problems = report["problems"];
    for (const Json& problem : problems) fmt::print("problem: {}\n", text_of(problem["message"]));
    if (!report["unused_opsets"].empty())
      fmt::print("unused opsets, which `sard tidy` removes: {}\n",
                 opsets_text(report["unused_opsets"]));
    if (problems.empty()) {
      fmt::print("Sard can run this model.\n");
    } else {
      fmt::print("Sard cannot run this model: {} problem{}.\n", problems.size(),
                 problems.size() == 1 ? "" : "s");
    }
  }

 private:
  ModelArguments model_;
};

const Registration<Check> kCheck("check", "Tell whether a model will run, and list every problem");

}  // namespace
}  // namespace sard::cli
