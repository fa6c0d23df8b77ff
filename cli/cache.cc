// sard cache
#include <fmt/chrono.h>

#include "text.h"
#include "tool_calls.h"

namespace sard::cli {
namespace {

std::string megabytes(const Json& bytes) {
  return fmt::format("{:.1f} MB", bytes.get<double>() / 1e6);
}

class Cache final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.push_back({"[ACTION]", &action_, "list (the default), fill, verify or clear"});
    declare_loading(model_, arguments, "[MODEL]",
                    "To fill it: an .onnx file, or a generator's folder");
    arguments.push_back(
        {"--generator", &is_for_generator_, "Fill it for generating text from a file"});
  }

  Json execute() override {
    if ((action_ == "fill") == model_.path().empty())
      refuse("fill takes a model, and the other actions take none");
    const Options options = model_.settings();
    const auto manage = [&](SardCacheAction action) {
      return call_tool(sard_cache_manage, options.handle(), action);
    };
    if (action_ == "verify") return manage(SARD_CACHE_VERIFY);
    if (action_ == "clear") return manage(SARD_CACHE_CLEAR);
    if (action_ != "list" && action_ != "fill")
      refuse("'{}' is no action; give list, fill, verify or clear", action_);
    Json report = manage(SARD_CACHE_LIST);
    if (action_ == "list") return report;
    const std::time_t started =
        std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
    if (is_for_generator_ || std::filesystem::is_directory(model_.path())) {
      const Generator loaded(model_.path(), options);
    } else {
      model_.load();
    }
    report = manage(SARD_CACHE_LIST);
    if (report["models"].empty() || report["models"][0]["last_used"] < started) {
      refuse(
          "the model was not stored: the folder is read-only or full, the model exceeds its limit, "
          "or it has a plug-in or a GPU");
    }
    return report;
  }

  void print(const Json& report) const override {
    std::vector<Row> rows;
    for (const Json& model : report["models"]) {
      const std::string state = fmt::format("{}{}", model["damaged"] ? "damaged " : "",
                                            model["removed"] ? "removed" : "");
      rows.push_back(
          {text_of(model["model"]), text_of(model["options"]), megabytes(model["bytes"]),
           fmt::format("{:%F %R}", fmt::localtime(model["last_used"].get<std::time_t>())), state});
    }
    print_columns(rows);
    fmt::print("{} holds {} of at most {}\n", text_of(report["folder"]), megabytes(report["bytes"]),
               megabytes(report["limit"]));
  }

 private:
  std::string action_ = "list";
  ModelArguments model_;
  bool is_for_generator_ = false;
};

const Registration<Cache> kCache("cache",
                                 "List, fill, verify or clear the cache of prepared models");

}  // namespace
}  // namespace sard::cli
