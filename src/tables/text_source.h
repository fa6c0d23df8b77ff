// A file's text as UTF-8, piece by piece.
#pragma once

#include <iconv.h>

#include <filesystem>
#include <optional>
#include <string>

#include <sard/sard.hpp>

#include "base/os/os.h"

namespace sard::tables {

class TextSource {
 public:
  // The path "-" is standard input. A byte-order mark names the encoding, or else `encoding` does,
  // or else it is UTF-8. Code pages cannot be told apart, so none is guessed.
  TextSource(const std::filesystem::path& path, const std::string& encoding);

  // Appends more text, and returns false at the end. Text that cannot be decoded ends it early.
  bool read(std::string& text);

  // Why the text ended early, if it did.
  const std::optional<std::string>& fault() const { return fault_; }
  // How much of the file has been read, if its size is known.
  std::optional<double> fraction() const;

 private:
  bool fill();

  std::filesystem::path path_;
  os::File file_;
  detail::Owned<std::remove_pointer_t<iconv_t>, iconv_close> converter_;
  std::string encoding_;
  std::string bytes_;  // not yet decoded
  std::optional<std::string> fault_;
  uintmax_t size_ = 0;
  uintmax_t position_ = 0;
};

}  // namespace sard::tables
