#include <png.h>

#include "codecs/formats.h"

namespace sard::codecs {
namespace {

void read_bytes(png_structp png, png_bytep destination, size_t count) {
  if (static_cast<MemoryFile*>(png_get_io_ptr(png))->read(destination, count) != count) {
    png_error(png, "truncated");
  }
}

// libpng's simpler interface would correct the gamma, which other decoders leave alone.
bool read_png(png_structp png, png_infop info, Canvas& canvas) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;
  png_read_info(png, info);
  png_set_expand(png);
  png_set_strip_16(png);
  png_set_gray_to_rgb(png);
  png_set_filler(png, 0xFF, PNG_FILLER_AFTER);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  const int64_t height = png_get_image_height(png, info);
  const int64_t width = png_get_image_width(png, info);
  if (static_cast<int64_t>(png_get_rowbytes(png, info)) != width * kPixelBytes) return false;
  uint8_t* const pixels = canvas.allocate(height, width);
  if (pixels == nullptr) return false;
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t row = 0; row < height; ++row) {
      png_read_row(png, pixels + row * width * kPixelBytes, nullptr);
    }
  }
  return true;
}

}  // namespace

bool decode_png(Bytes stream, Canvas& canvas) {
  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp failed, png_const_charp) { png_longjmp(failed, 1); },
      [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
  MemoryFile file = {stream};
  png_set_read_fn(png, &file, read_bytes);
  const bool decoded = info != nullptr && read_png(png, info, canvas);
  png_destroy_read_struct(&png, &info, nullptr);
  return decoded;
}

}  // namespace sard::codecs
