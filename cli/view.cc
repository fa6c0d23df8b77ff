// sard view
#include "input_arguments.h"
#include "text.h"
#include "tool_calls.h"

namespace sard::cli {
namespace {

class View final : public Command {
 public:
  void declare(Arguments& arguments) override {
    declare_loading(model_, arguments);
    arguments.insert(arguments.end(), {{"-o,--output FILE", &page_,
                                        "The page (default: the model's name with .html, here)"},
                                       {"--color-by",
                                        &colouring_,
                                        "time runs the model (default: operator)",
                                        {"operator", "time", "placement"}}});
    inputs_.declare(arguments);
  }

  Json execute() override {
    if (page_.empty())
      page_ = std::filesystem::path(model_.path()).filename().replace_extension(".html").string();
    inputs_.require_not_read(page_);
    const SardColoring colouring = colouring_ == "time"        ? SARD_COLOR_BY_TIME
                                   : colouring_ == "placement" ? SARD_COLOR_BY_PLACEMENT
                                                               : SARD_COLOR_BY_OPERATOR;
    const Options options = model_.settings();
    Inputs inputs;
    if (colouring == SARD_COLOR_BY_TIME) {
      const Session session = model_.load();
      inputs =
          inputs_.completed(model_, session, [&](const Inputs& values) { session.run(values); });
    }
    return call_tool(sard_model_view, model_.path().c_str(), page_.c_str(), options.handle(),
                     colouring, handles_of(inputs).data(), inputs.size());
  }

  void print(const Json& report) const override {
    fmt::print("{} nodes, written to {}\n", text_of(report["nodes"]), text_of(report["file"]));
  }

 private:
  ModelArguments model_;
  InputArguments inputs_;
  std::string page_;
  std::string colouring_ = "operator";
};

const Registration<View> kView("view", "Draw a model's graph on one offline HTML page");

}  // namespace
}  // namespace sard::cli
