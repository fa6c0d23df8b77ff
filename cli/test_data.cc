// sard test
#include "text.h"
#include "tool_calls.h"

namespace sard::cli {
namespace {

class TestData final : public Command {
 public:
  void declare(Arguments& arguments) override {
    declare_loading(folder_, arguments, "FOLDER",
                    "A case in ONNX's test-data layout, or a folder of cases");
    arguments.insert(
        arguments.end(),
        {{"--rtol X", &rtol_, "The relative tolerance (default: the case's, or 0.001)"},
         {"--atol X", &atol_, "The absolute tolerance (default: the case's, or 1e-7)"}});
  }

  Json execute() override {
    return call_tool(sard_model_test, folder_.path().c_str(), folder_.settings().handle(), rtol_,
                     atol_);
  }

  void print(const Json& report) const override {
    for (const Json& one : report["cases"]) {
      if (!one["passed"])
        fmt::print("FAILED {}: {}\n", text_of(one["folder"]), text_of(one["reason"]));
    }
    fmt::print("{} passed, {} failed\n", text_of(report["passed"]), text_of(report["failed"]));
  }

 private:
  ModelArguments folder_;
  double rtol_ = -1;
  double atol_ = -1;
};

const Registration<TestData> kTestData(
    "test", "Run models on stored inputs, and compare with stored outputs");

}  // namespace
}  // namespace sard::cli
