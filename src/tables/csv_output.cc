#include "tables/csv_output.h"

#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>

#include "base/output_file.h"
#include "base/paths.h"
#include "tables/cell_numbers.h"
#include "tables/element_types.h"
#include "tables/messages.h"

namespace sard::tables {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBufferBytes = 64 << 10;

bool could_be_formula(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  return first != text.npos && std::string_view("=+-@").find(text[first]) != text.npos &&
         !looks_numeric(text);
}

// Beside the file that the results will be, where there is room for them.
os::File spool_for(const fs::path& destination) {
  if (fs::is_directory(destination)) refuse("{} is a folder", utf8_of(destination));
  const bool is_file =
      !destination.empty() && (!fs::exists(destination) || fs::is_regular_file(destination));
  const fs::path folder = is_file ? fs::weakly_canonical(fs::absolute(destination)).parent_path()
                                  : fs::temp_directory_path();
  return on_file("write in", folder, [&] { return os::File::create_nameless(folder); });
}

void print(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() ||
      std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category());
}

}  // namespace

CsvOutput::CsvOutput(const fs::path& destination, bool verbatim)
    : destination_(destination), verbatim_(verbatim), spool_(spool_for(destination)) {}

void CsvOutput::start_cell() {
  if (std::exchange(row_has_cell_, true)) pending_ += ',';
}

bool CsvOutput::add_text(std::string_view text) {
  start_cell();
  // Some spreadsheets also split at semicolons and tabs.
  const bool needs_quotes = text.find_first_of(",;\t\"\r\n") != text.npos;
  if (needs_quotes) pending_ += '"';
  const bool is_guarded = !verbatim_ && could_be_formula(text);
  if (is_guarded) pending_ += '\'';
  for (const char byte : text) pending_.append(byte == '"' ? 2 : 1, byte);
  if (needs_quotes) pending_ += '"';
  return is_guarded;
}

void CsvOutput::add_element(ValueRef tensor, size_t index) {
  const SardType type = tensor.type();
  if (type == SARD_STRING) {
    add_text(tensor.string(index));
    return;
  }
  start_cell();
  const bool written = visit_number_type(type, [&]<class T>() {
    const auto number = +static_cast<const T*>(sard_tensor_data(tensor.handle()))[index];
    char digits[32];
    if (!std::isnan(number))
      pending_.append(digits, std::to_chars(digits, digits + 32, number).ptr);
  });
  if (!written) refuse("an output of type {} cannot be written as CSV", sard_type_name(type));
}

void CsvOutput::end_row() {
  if (pending_.size() == row_start_) pending_ += "\"\"";  // Readers skip an empty line.
  pending_ += '\n';
  if (pending_.size() >= kBufferBytes) flush();
  row_start_ = pending_.size();
  row_has_cell_ = false;
}

void CsvOutput::flush() {
  on_file("write", "the results", [&] { spool_.write(pending_); });
  pending_.clear();
}

void CsvOutput::copy_spool(const std::function<void(std::string_view)>& write) const {
  std::string piece(kBufferBytes, 0);
  on_file("write", "the results", [&] {
    int64_t done = 0;
    while (const int64_t count = spool_.read_at(done, std::ssize(piece), piece.data())) {
      write(std::string_view(piece).substr(0, count));
      done += count;
    }
  });
}

void CsvOutput::publish() {
  flush();
  if (destination_.empty()) return copy_spool(print);
  OutputFile file(destination_, OutputFile::Target::kThroughLinks);
  copy_spool([&](std::string_view piece) { file.append(piece); });
  file.commit();
}

}  // namespace sard::tables
