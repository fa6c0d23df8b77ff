#include "tables/csv_output.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <cmath>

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

}  // namespace

CsvOutput::CsvOutput(const fs::path& destination) : destination_(destination) {
  // A link stays a link, and the file that it names is replaced.
  if (replaces_file()) destination_ = fs::weakly_canonical(fs::absolute(destination));
  if (fs::is_directory(destination_)) refuse("{} is a folder", destination_.string());
  const fs::path folder = replaces_file() ? destination_.parent_path() : fs::temp_directory_path();
  std::string name = folder / ".sard-XXXXXX";
  const int descriptor = mkstemp(name.data());
  if (descriptor >= 0) spool_.reset(fdopen(descriptor, "w+b"));
  if (!spool_) fail_file("write in", folder);
  unlink(name.c_str());
}

bool CsvOutput::replaces_file() const {
  return !destination_.empty() && (!fs::exists(destination_) || fs::is_regular_file(destination_));
}

void CsvOutput::start_cell() {
  if (std::exchange(row_has_cell_, true)) pending_ += ',';
}

void CsvOutput::add_text(std::string_view text) {
  start_cell();
  // Some spreadsheets also split at semicolons and tabs.
  const bool needs_quotes = text.find_first_of(",;\t\"\r\n") != text.npos;
  if (needs_quotes) pending_ += '"';
  if (could_be_formula(text)) pending_ += '\'';
  for (const char byte : text) pending_.append(byte == '"' ? 2 : 1, byte);
  if (needs_quotes) pending_ += '"';
}

void CsvOutput::add_element(ValueRef tensor, size_t index) {
  const SardType type = tensor.type();
  if (type == SARD_STRING) return add_text(tensor.string(index));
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
  if (std::fwrite(pending_.data(), 1, pending_.size(), spool_.get()) != pending_.size() ||
      std::fflush(spool_.get()) != 0) {
    fail_file("write", "the results");
  }
  pending_.clear();
}

void CsvOutput::copy_spool(std::FILE* to) {
  const fs::path name = destination_.empty() ? "the results" : destination_;
  if (to == nullptr) fail_file("write", name);
  std::rewind(spool_.get());
  std::string piece(kBufferBytes, 0);
  while (const size_t count = std::fread(piece.data(), 1, piece.size(), spool_.get())) {
    if (std::fwrite(piece.data(), 1, count, to) != count) fail_file("write", name);
  }
  if (std::ferror(spool_.get()) != 0 || std::fflush(to) != 0) fail_file("write", name);
}

void CsvOutput::publish() {
  flush();
  if (destination_.empty()) return copy_spool(stdout);
  if (!replaces_file()) return copy_spool(File(fopen(destination_.c_str(), "wb")).get());
  const fs::path partial = destination_.parent_path() / fmt::format(".sard-{}.partial", getpid());
  const File file(fopen(partial.c_str(), "wbx"));
  if (!file) fail_file("write", partial);
  try {
    if (fs::exists(destination_)) fs::permissions(partial, fs::status(destination_).permissions());
    copy_spool(file.get());
    fs::rename(partial, destination_);
  } catch (...) {
    unlink(partial.c_str());
    throw;
  }
}

}  // namespace sard::tables
