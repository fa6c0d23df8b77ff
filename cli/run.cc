// sard run
#include <set>

#include "base/folded_names.h"
#include "input_arguments.h"
#include "model_arguments.h"
#include "text.h"
#include "top_classes.h"
#include "value_json.h"

namespace sard::cli {
namespace {

constexpr size_t kShownEntries = 8;

// An output's name may hold anything, such as "../", and must not choose where the file goes.
std::string file_stem(std::string name, std::set<std::string>& taken) {
  constexpr size_t kLongestStem = 200;
  name.resize(std::min(name.size(), kLongestStem));
  for (char& letter : name) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '-' && letter != '.')
      letter = '_';
  }
  if (name.empty() || name[0] == '.') name.insert(0, "_");
  std::string stem = name;
  for (int copy = 2; !taken.insert(stem).second; ++copy) stem = fmt::format("{}_{}", name, copy);
  return stem;
}

bool fits_npy(const Port& port, ValueRef value) {
  return value.kind() == SARD_TENSOR && !port.optional && value.type() < SARD_BFLOAT16;
}

int64_t element_count(const Json& shape) {
  int64_t count = 1;
  for (const Json& dim : shape) count *= dim.get<int64_t>();
  return count;
}

void print_value(const Json& value, const std::string& indent) {
  if (value.contains("items")) {
    for (const Json& item : value["items"]) print_value(item, indent);
    if (value["items"].size() < value["length"]) fmt::print("{}...\n", indent);
  } else if (value.contains("values")) {
    const bool is_map = value.contains("keys");
    const Json& values = value["values"];
    std::string line;
    for (size_t i = 0; i < values.size(); ++i) {
      line += (i > 0 ? ", " : "") + (is_map ? text_of(value["keys"][i]) + ": " : "") +
              text_of(values[i]);
    }
    const int64_t count = is_map ? value["length"].get<int64_t>() : element_count(value["shape"]);
    fmt::print("{}{}{}\n", indent, line, std::ssize(values) < count ? ", ..." : "");
  }
}

class Run final : public Command {
 public:
  void declare(Arguments& arguments) override {
    model_.declare(arguments);
    inputs_.declare(arguments);
    arguments.insert(arguments.end(),
                     {{"--random", &random_, "Make up the inputs that have no file"},
                      {"--fetch NAME", &fetched_, "Return an intermediate value too"},
                      {"--timeout SECONDS", &timeout_, "Stop the run after this long"},
                      {"-o,--output-folder FOLDER", &folder_, "Write each output to a file there"},
                      {"--format",
                       &format_,
                       "Of those files (default: npy where it can hold the value)",
                       {"npy", "pb"}}});
    top_.declare(arguments);
  }

  Json execute() override {
    Options options;
    for (const std::string& name : fetched_) options.add_output(name);
    RunOptions limits;
    limits.set_timeout(timeout_);
    progress->begin("loading");
    const Session session = model_.load(std::move(options));
    progress->begin("running");
    std::vector<Value> results;
    const auto run = [&](const Inputs& values) { results = session.run(values, &limits); };
    if (random_) {
      inputs_.completed(model_, session, run);
    } else {
      run(required_inputs(session));
    }
    Json outputs = Json::array();
    for (size_t i = 0; i < results.size(); ++i) {
      const Port& port = session.outputs()[i];
      Json output = {{"name", port.name}, {"type", port.type_text}};
      output.update(to_json(results[i], !folder_.empty() ? 0 : as_json ? SIZE_MAX : kShownEntries));
      if (!folder_.empty()) output["file"] = choose_file(session, port, results[i]);
      outputs.push_back(std::move(output));
    }
    top_.add_to(outputs, results);
    if (!folder_.empty()) {
      std::filesystem::create_directories(folder_);
      for (size_t i = 0; i < results.size(); ++i)
        results[i].write(outputs[i]["file"].get<std::string>(), &session.outputs()[i]);
    }
    return {{"outputs", std::move(outputs)}, {"invented", inputs_.invented()}};
  }

  void print(const Json& report) const override {
    InputArguments::print_invented(report);
    const Json& outputs = report["outputs"];
    std::vector<std::string> names;
    std::vector<std::string> types;
    std::vector<std::string> kinds;
    for (const Json& output : outputs) {
      const std::string extent = output.contains("shape") ? shape_text(output["shape"])
                                 : output.contains("length")
                                     ? "of length " + text_of(output["length"])
                                     : "empty";
      names.push_back(text_of(output["name"]));
      types.push_back(fmt::format("{} {}", text_of(output["type"]), extent));
      // Scores that were asked for, and outputs that fit on their line, are what the reader has
      // come to see.
      const int64_t count = element_count(output.value("shape", Json::array()));
      const bool is_shown =
          output.contains("top") || (count > 0 && count <= int64_t{kShownEntries});
      kinds.push_back(is_shown ? names.back() : types.back());
    }
    for (const FoldedNames& fold : fold_names(names, kinds)) {
      const Json& first = outputs[fold.members[0]];
      const bool is_alone = fold.members.size() == 1;
      fmt::print("{}: {}\n", fold.label, types[fold.members[0]]);
      if (first.contains("file"))
        fmt::print("  written to {}{}\n", text_of(first["file"]), is_alone ? "" : " and the like");
      if (is_alone)
        first.contains("top") ? TopClasses::print(first["top"]) : print_value(first, "  ");
    }
  }

 private:
  Inputs required_inputs(const Session& session) const {
    Inputs values = inputs_.from_files(session);
    std::vector<std::string> names;
    std::vector<std::string> types;
    for (size_t i = 0; i < values.size(); ++i) {
      const Port& port = session.inputs()[i];
      if (values[i].handle() != nullptr || port.has_default || port.optional) continue;
      names.push_back(port.name);
      types.push_back(port.type_text);
    }
    if (!names.empty()) {
      refuse("missing input {}; give files with -i NAME=FILE, or add --random",
             folded_list(names, types));
    }
    return values;
  }

  std::string choose_file(const Session& session, const Port& port, ValueRef value) {
    const std::string format = !format_.empty() ? format_ : fits_npy(port, value) ? "npy" : "pb";
    const auto path =
        std::filesystem::path(folder_) / (file_stem(port.name, stems_) + "." + format);
    inputs_.require_not_read(path);
    model_.require_not_read(path, session);
    return path.string();
  }

  ModelArguments model_;
  InputArguments inputs_;
  TopClasses top_;
  bool random_ = false;
  std::vector<std::string> fetched_;
  double timeout_ = 0;
  std::string folder_;
  std::string format_;
  std::set<std::string> stems_;
};

const Registration<Run> kRun("run", "Run a model once, and print or save its outputs");

}  // namespace
}  // namespace sard::cli
