#include "toolbox/test_data.h"

#include <set>

#include "base/paths.h"
#include "onnx/document.h"
#include "onnx/value_io.h"
#include "toolbox/compare.h"
#include "toolbox/report.h"

namespace sard::toolbox {
namespace {

namespace fs = std::filesystem;

constexpr Tolerance kOnnxTolerance = {.relative = 1e-3, .absolute = 1e-7};

// By the folder of the case.
std::map<fs::path, std::set<fs::path>> find_data_sets(const fs::path& folder) {
  std::map<fs::path, std::set<fs::path>> cases;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.is_directory() && utf8_of(entry.path().filename()).starts_with("test_data_set_"))
        cases[entry.path().parent_path()].insert(entry.path());
    }
  } catch (const fs::filesystem_error& error) {
    onnx::fail_file("list", folder, error.code());
  }
  SARD_REQUIRE(!cases.empty(), ErrorCode::kInvalidArgument,
               "'{}' has no test: a folder with model.onnx and test_data_set_0/output_0.pb",
               utf8_of(folder));
  return cases;
}

fs::path model_of_case(const fs::path& folder) {
  std::vector<fs::path> models;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ".onnx") models.push_back(entry.path());
  }
  return models.size() == 1 ? models[0] : folder / "model.onnx";
}

Tolerance tolerance_of_case(const fs::path& folder, Tolerance given) {
  Json settings = Json::object();
  if (exists(folder / "data.json"))
    settings = Json::parse(onnx::InputFile(folder / "data.json").read_all(), nullptr, false);
  const auto choose = [&](double wanted, const char* key, double fallback) {
    const auto found = settings.find(key);
    SARD_REQUIRE(settings.is_object() && (found == settings.end() || found->is_number()),
                 "data.json must be an object, whose '{}' is a number", key);
    return wanted >= 0 ? wanted : found != settings.end() ? found->get<double>() : fallback;
  };
  return {choose(given.relative, "rtol", kOnnxTolerance.relative),
          choose(given.absolute, "atol", kOnnxTolerance.absolute)};
}

// A file belongs to the port whose name its tensor has, or else to the one at its position.
std::map<size_t, Value> read_values(const fs::path& folder, std::string_view kind,
                                    const std::vector<Port>& ports) {
  std::map<size_t, Value> values;
  auto next = ports.begin();
  for (int number = 0;; ++number) {
    const fs::path path = folder / fmt::format("{}_{}.pb", kind, number);
    if (!exists(path)) return values;
    const onnx::MessageFile file(path, onnx::MessageKind::kTensor);
    auto port = std::ranges::find(ports, onnx::tensor_name(onnx::Proto(file.bytes())), &Port::name);
    next = std::find_if(next, ports.end(), [](const Port& one) { return !one.default_value; });
    if (port == ports.end()) port = next;
    if (next != ports.end() && !port->default_value) ++next;
    SARD_REQUIRE(port != ports.end() && !values.contains(port - ports.begin()),
                 "the model has no {} left for {}", kind, utf8_of(path.filename()));
    values[port - ports.begin()] = onnx::read_value(path, port->info.type);
  }
}

// Throws at the first difference.
void run_data_set(const Session& session, const fs::path& folder, Tolerance tolerance) {
  const std::map<size_t, Value> given = read_values(folder, "input", session.inputs());
  const std::map<size_t, Value> expected = read_values(folder, "output", session.outputs());
  SARD_REQUIRE(!expected.empty(), "it has no output_0.pb");
  std::vector<const Value*> inputs(session.inputs().size());
  for (const auto& [index, value] : given) inputs[index] = &value;
  const std::vector<Value> results = run_session(session, inputs);
  for (const auto& [index, value] : expected) {
    const Json found = compare_values(results[index], value, tolerance);
    SARD_REQUIRE(found["same"] == true, "output '{}': {}", session.outputs()[index].name,
                 found["difference"].get<std::string>());
  }
}

}  // namespace

std::string run_test_data(const fs::path& folder, const SessionOptions& options,
                          Tolerance tolerance) {
  Json cases = Json::array();
  int64_t failed = 0;
  for (const auto& [place, data_sets] : find_data_sets(folder)) {
    Json result = {{"folder", utf8_of(place)}, {"data_sets", data_sets.size()}, {"passed", true}};
    std::string stage;
    try {
      const Tolerance own = tolerance_of_case(place, tolerance);
      const Session session(model_of_case(place), options);
      for (const fs::path& data_set : data_sets) {
        stage = utf8_of(data_set.filename()) + ": ";
        run_data_set(session, data_set, own);
      }
    } catch (const Error& error) {
      result.update({{"passed", false}, {"reason", stage + error.what()}});
      ++failed;
    }
    cases.push_back(std::move(result));
  }
  return to_text({{"ok", failed == 0},
                  {"passed", std::ssize(cases) - failed},
                  {"failed", failed},
                  {"cases", cases}});
}

}  // namespace sard::toolbox
