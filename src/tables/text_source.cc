#include "tables/text_source.h"

#include <cerrno>

#include "tables/messages.h"

namespace sard::tables {
namespace {

using namespace std::string_view_literals;

constexpr size_t kPieceBytes = 64 << 10;

struct Signature {
  std::string_view bytes;
  const char* name;
};

constexpr Signature kMarks[] = {{"\xEF\xBB\xBF", "UTF-8"},
                                {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                {"\xFF\xFE", "UTF-16LE"},
                                {"\xFE\xFF", "UTF-16BE"}};

constexpr Signature kOtherFormats[] = {{"PK\x03\x04", "a workbook or a ZIP archive"},
                                       {"\xD0\xCF\x11\xE0", "an Excel workbook"},
                                       {"\x1F\x8B", "compressed with gzip"},
                                       {"PAR1\x15", "a Parquet file"}};

bool is_ascii(std::string_view text) {
  char all_bits = 0;
  for (const char byte : text) all_bits = static_cast<char>(all_bits | byte);
  return (all_bits & 0x80) == 0;
}

}  // namespace

TextSource::TextSource(const std::filesystem::path& path, const std::string& encoding)
    : path_(path), file_(on_file("read", path, [&] {
        return path == "-" ? os::File::standard_input() : os::File::open_stream(path);
      })) {
  std::error_code unknown;
  size_ = std::filesystem::file_size(path, unknown);
  if (unknown) size_ = 0;
  fill();
  for (const Signature& format : kOtherFormats) {
    if (bytes_.starts_with(format.bytes)) refuse("it is {}; save it as plain CSV", format.name);
  }
  std::string name = encoding;
  for (const Signature& mark : kMarks) {
    if (!bytes_.starts_with(mark.bytes)) continue;
    bytes_.erase(0, mark.bytes.size());
    name = mark.name;
    break;
  }
  if (name.empty()) name = "UTF-8";
  iconv_t converter = iconv_open("UTF-8", name.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    refuse("{} is not an encoding that this system knows; `iconv -l` lists them", quote(name));
  }
  converter_.reset(converter);
  encoding_ = name;
}

bool TextSource::fill() {
  const size_t held = bytes_.size();
  bytes_.resize(held + kPieceBytes);
  const size_t count =
      on_file("read", path_, [&] { return file_.read(kPieceBytes, &bytes_[held]); });
  bytes_.resize(held + count);
  position_ += count;
  return count > 0;
}

bool TextSource::read(std::string& text) {
  constexpr size_t kLongestCharacter = 4;
  const bool has_more = !fault_ && (bytes_.size() >= kPieceBytes || fill());
  if (fault_ || bytes_.empty()) return false;
  if (encoding_ == "UTF-8" && is_ascii(bytes_)) {
    text += bytes_;
    bytes_.clear();
    return true;
  }
  const size_t start = text.size();
  size_t unread = bytes_.size();
  size_t room = kLongestCharacter * unread;
  text.resize(start + room);
  char* from = bytes_.data();
  char* to = text.data() + start;
  const bool stopped = iconv(converter_.get(), &from, &unread, &to, &room) == ~size_t{0} &&
                       (errno == EILSEQ || (errno == EINVAL && !has_more));
  text.resize(text.size() - room);
  bytes_.erase(0, bytes_.size() - unread);
  if (stopped) {
    fault_ = fmt::format(
        "the text is not valid {}; name the file's encoding, as in --encoding windows-1252",
        encoding_);
  }
  return true;
}

std::optional<double> TextSource::fraction() const {
  if (size_ == 0) return std::nullopt;
  return static_cast<double>(position_) / static_cast<double>(size_);
}

}  // namespace sard::tables
