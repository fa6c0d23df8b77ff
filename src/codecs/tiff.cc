#include <tiffio.h>

#include <bit>
#include <cstdio>
#include <memory>

#include "codecs/formats.h"

namespace sard::codecs {
namespace {

static_assert(std::endian::native == std::endian::little, "libtiff gives pixels as 32-bit words");

MemoryFile& file_of(thandle_t handle) { return *static_cast<MemoryFile*>(handle); }

tmsize_t read_bytes(thandle_t handle, void* destination, tmsize_t count) {
  return static_cast<tmsize_t>(file_of(handle).read(destination, count));
}

toff_t seek(thandle_t handle, toff_t offset, int origin) {
  MemoryFile& file = file_of(handle);
  const size_t base = origin == SEEK_CUR ? file.position : file.bytes.size();
  return file.position = origin == SEEK_SET ? offset : base + offset;
}

TIFF* open_tiff(MemoryFile& file) {
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto close = [](thandle_t) { return 0; };
  const auto size = [](thandle_t handle) -> toff_t { return file_of(handle).bytes.size(); };
#if TIFFLIB_VERSION >= 20221213
  // Before 4.5, messages could be silenced only for the whole process.
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  if (!options) return nullptr;
  const auto ignore = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), ignore, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), ignore, nullptr);
  return TIFFClientOpenExt("image", "rm", &file, read_bytes, write, seek, close, size, nullptr,
                           nullptr, options.get());
#else
  return TIFFClientOpen("image", "rm", &file, read_bytes, write, seek, close, size, nullptr,
                        nullptr);
#endif
}

// libtiff multiplies the colours by an alpha unless they are said to be multiplied already.
void ignore_alpha(TIFF* tiff) {
  uint16_t count = 0;
  const uint16_t* kinds = nullptr;
  if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) == 1 && count == 1) {
    uint16_t multiplied = EXTRASAMPLE_ASSOCALPHA;
    TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &multiplied);
  }
}

}  // namespace

bool decode_tiff(Bytes stream, Canvas& canvas) {
  MemoryFile file = {stream};
  const std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff(open_tiff(file), TIFFClose);
  uint32_t width = 0;
  uint32_t height = 0;
  if (!tiff || TIFFGetField(tiff.get(), TIFFTAG_IMAGEWIDTH, &width) != 1 ||
      TIFFGetField(tiff.get(), TIFFTAG_IMAGELENGTH, &height) != 1) {
    return false;
  }
  ignore_alpha(tiff.get());
  auto* const pixels = reinterpret_cast<uint32_t*>(canvas.allocate(height, width));
  const tmsize_t piece =
      TIFFIsTiled(tiff.get()) != 0 ? TIFFTileSize(tiff.get()) : TIFFStripSize(tiff.get());
  // libtiff may hold a piece of each of four planes.
  return pixels != nullptr && canvas.reserve(kPixelBytes, piece) &&
         TIFFReadRGBAImageOriented(tiff.get(), width, height, pixels, ORIENTATION_TOPLEFT, 1) == 1;
}

}  // namespace sard::codecs
