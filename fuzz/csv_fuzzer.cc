// Any bytes, as the file that `sard score` reads. SARD_TABLE_MODEL names the model.
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"
#include "tables/score_file.h"

namespace sard::fuzz {
namespace {

struct NoProgress final : tables::Progress {
  void show(int64_t /*rows*/, std::optional<double> /*fraction*/) override {}
  void erase() override {}
};

std::string file_holding(const uint8_t* data, size_t size) {
  static const int file = memfd_create("table", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != static_cast<ssize_t>(size)) {
    report_finding("the input cannot be stored");
  }
  return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace
}  // namespace sard::fuzz

// The scores go to standard output: run this with -close_fd_mask=1.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sard;
  static const Session session(fuzz::path_from_environment("SARD_TABLE_MODEL"),
                               Options().set_threads(1));
  tables::ScoreOptions options = {.data = fuzz::file_holding(data, size)};
  options.text = static_cast<tables::TextRule>(size % 3);
  if (size % 5 == 0) options.kept_columns = {"name"};
  fuzz::NoProgress progress;
  try {
    tables::score_file(session, options, progress);
  } catch (const Error& error) {
    fuzz::accept_error(error);
  }
  return 0;
}
