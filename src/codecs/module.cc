#include "codecs/module.h"

#include <string_view>

#include "codecs/formats.h"

bool sard_decode_image(const uint8_t* stream, size_t size, sard::codecs::Canvas& canvas) noexcept {
  using namespace sard::codecs;
  struct Format {
    std::string_view signature;
    bool (*decode)(Bytes, Canvas&);
  };
  static constexpr Format kFormats[] = {
      {"\xFF\xD8\xFF", decode_jpeg},
      {"\x89PNG", decode_png},
      {"RIFF", decode_webp},
      {"BM", decode_bmp},
      {"II", decode_tiff},
      {"MM", decode_tiff},
      {{"\0\0\0\x0CjP  ", 8}, decode_jpeg2000},
      {"\xFF\x4F\xFF\x51", decode_jpeg2000},
      {"P", decode_pnm},
  };
  const std::string_view start(reinterpret_cast<const char*>(stream), size);
  for (const Format& format : kFormats) {
    if (start.starts_with(format.signature)) return format.decode({stream, size}, canvas);
  }
  return false;
}
