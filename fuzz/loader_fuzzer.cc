// Any bytes, as a model and as a file of input values. SARD_LOADER_FOLDER holds external data, and
// `ports.onnx`, which has an input of each kind.
#include <unistd.h>

#include <fstream>

#include "harness.h"

namespace sard::fuzz {
namespace {

namespace fs = std::filesystem;

const fs::path& folder() {
  static const fs::path path = path_from_environment("SARD_LOADER_FOLDER");
  return path;
}

// The name's ending tells Sard the format of a file of values.
fs::path store(std::string_view bytes) {
  const char* ending = bytes.starts_with("\x93NUMPY") ? ".npy" : ".pb";
  fs::path path = folder() / (std::to_string(getpid()) + ending);
  fs::remove(path);  // Some file systems flush a file that is overwritten.
  if (!(std::ofstream(path, std::ios::binary) << bytes)) report_finding("cannot store the input");
  return path;
}

void read_as_value(const fs::path& file, size_t choice) {
  static const ModelInfo model(folder() / "ports.onnx");
  try {
    Value::read(file, &model.inputs()[choice % model.inputs().size()]);
  } catch (const Error& error) {
    accept_error(error);
  }
}

}  // namespace
}  // namespace sard::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sard::fuzz;
  // The size picks the way, so that a finding's file is all that it takes to repeat it.
  Settings settings;
  if (size % 2 == 0) {
    settings.file = store({reinterpret_cast<const char*>(data), size});
    read_as_value(settings.file, size / 2);
  }
  load_and_run({data, size}, settings);
  return 0;
}
