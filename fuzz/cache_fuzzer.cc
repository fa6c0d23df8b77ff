// Any bytes, as a change to the end of a cache's entry, where its index lies. The load must then
// rebuild the entry, or have no need to. SARD_TABLE_MODEL names the model.
#include <fstream>

#include "harness.h"

namespace sard::fuzz {
namespace {

const std::filesystem::path kFolder = "fuzzed_cache";

size_t load() {
  const Session session(path_from_environment("SARD_TABLE_MODEL"),
                        Options().set_threads(1).set_cache_folder(kFolder));
  return sard_session_node_count(session.handle());
}

std::filesystem::path entry_path() {
  for (const auto& file : std::filesystem::directory_iterator(kFolder)) {
    if (file.path().extension() == ".prepared") return file.path();
  }
  report_finding("the model was not stored");
}

std::string content_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace
}  // namespace sard::fuzz

// The first byte cuts the file short. The others are laid over it from its end, by exclusive or.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sard::fuzz;
  static const size_t nodes = (std::filesystem::remove_all(kFolder), load());
  static const std::string whole = content_of(entry_path());
  std::string changed = whole.substr(0, whole.size() - (size > 0 && data[0] < 64 ? data[0] : 0));
  for (size_t at = 1; at < std::min(size, changed.size()); ++at)
    changed[changed.size() - at] = static_cast<char>(changed[changed.size() - at] ^ data[at]);
  std::ofstream(entry_path(), std::ios::binary) << changed;
  if (load() != nodes) report_finding("a damaged entry was used");
  return 0;
}
