// sard tidy
#include "assignments.h"
#include "text.h"
#include "tool_calls.h"

namespace sard::cli {
namespace {

class Tidy final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.insert(
        arguments.end(),
        {{"MODEL", &path_, "The .onnx file"},
         {"-o,--output FILE", &output_, "Where to write the result"},
         {"--in-place", &in_place_, "Replace the model instead"},
         {"--inline-functions", &inlines_, "Replace calls by their functions' bodies"},
         {"--fold-constants", &folds_, "Compute what depends on weights alone"},
         {"--fix-dim DIM=SIZE", &fixed_, "Give a size to a named dimension, or to INPUT:AXIS"},
         {"--free-dim DIM=NAME", &freed_, "Make INPUT:AXIS free, or rename a dimension"},
         {"--from VALUE", &from_, "Cut: this value becomes an input"},
         {"--to VALUE", &to_, "Cut: such values become the only outputs"},
         {"--declare VALUE=TYPE", &types_, "The type at a cut, such as float[batch,3,?]"}});
  }

  Json execute() override {
    if (in_place_ == !output_.empty()) refuse("give either -o FILE or --in-place");
    const detail::Owned<SardTidyOptions, sard_tidy_options_release> options(
        detail::create<SardTidyOptions>(sard_tidy_options_create));
    if (inlines_) check(sard_tidy_options_inline_functions(options.get()));
    if (folds_) check(sard_tidy_options_fold_constants(options.get()));
    for (const auto& [dim, size] : parse_dims(fixed_, "--fix-dim DIM=SIZE")) {
      check(sard_tidy_options_fix_dim(options.get(), dim.c_str(), size));
    }
    for (const std::string& assignment : freed_) {
      const auto [dim, name] = split_assignment(assignment, "--free-dim INPUT:AXIS=NAME");
      check(sard_tidy_options_free_dim(options.get(), dim.c_str(), name.c_str()));
    }
    add_cuts(options.get());
    return in_place_ ? call_tool(sard_model_tidy_in_place, path_.c_str(), options.get())
                     : call_tool(sard_model_tidy, path_.c_str(), output_.c_str(), options.get());
  }

  void print(const Json& report) const override {
    std::vector<Row> rows = {{"", "before", "after"}};
    for (const auto& count : report["before"].items()) {
      rows.push_back({count.key(), text_of(count.value()), text_of(report["after"][count.key()])});
    }
    print_columns(rows);
    if (!report["removed_opsets"].empty())
      fmt::print("removed opsets: {}\n", opsets_text(report["removed_opsets"]));
    if (!fixed_.empty() || !freed_.empty() || !from_.empty() || !to_.empty()) {
      rows.clear();
      for (const std::string kind : {"input", "output"}) {
        for (const Json& port : report[kind + "s"])
          rows.push_back({kind, text_of(port["name"]), text_of(port["type"])});
      }
      print_columns(rows);
    }
    for (const Json& note : report["notes"]) fmt::print("note: {}\n", text_of(note));
    if (!report["changed"]) fmt::print("nothing to tidy\n");
    for (const Json& file : report["files"]) fmt::print("written to {}\n", text_of(file));
  }

 private:
  void add_cuts(SardTidyOptions* options) const {
    std::map<std::string, std::string> types;
    for (const std::string& assignment : types_) {
      const auto [name, type] = split_assignment(assignment, "--declare VALUE=TYPE");
      if (std::ranges::count(from_, name) + std::ranges::count(to_, name) == 0)
        refuse("'{}' is declared, but no --from or --to names it", name);
      types[name] = type;
    }
    const auto type_of = [&](const std::string& name) {
      return types.contains(name) ? types[name].c_str() : nullptr;
    };
    for (const std::string& name : from_)
      check(sard_tidy_options_add_input(options, name.c_str(), type_of(name)));
    for (const std::string& name : to_)
      check(sard_tidy_options_add_output(options, name.c_str(), type_of(name)));
  }

  std::string path_;
  std::string output_;
  bool in_place_ = false;
  bool inlines_ = false;
  bool folds_ = false;
  std::vector<std::string> fixed_;
  std::vector<std::string> freed_;
  std::vector<std::string> from_;
  std::vector<std::string> to_;
  std::vector<std::string> types_;
};

const Registration<Tidy> kTidy("tidy", "Remove what a model does not use; fold, reshape or cut it");

}  // namespace
}  // namespace sard::cli
