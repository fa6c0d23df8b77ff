#include <csetjmp>
#include <cstdio>

#include "codecs/formats.h"

// These need <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

namespace sard::codecs {
namespace {

// Each scan passes over the whole image, and a scan can be a few bytes long.
constexpr int kMaxScans = 500;

struct JpegReader {
  jpeg_decompress_struct decoder;
  jpeg_error_mgr errors;
  jpeg_progress_mgr progress;
  std::jmp_buf failure;
};

// libjpeg has no other way to give up.
[[noreturn]] void abandon(j_common_ptr common) {
  std::longjmp(static_cast<JpegReader*>(common->client_data)->failure, 1);
}

// Other warnings are about oddities that files from real cameras have.
void refuse_truncation(j_common_ptr common, int /*level*/) {
  if (common->err->msg_code == JWRN_JPEG_EOF) abandon(common);
}

void limit_scans(j_common_ptr common) {
  if (static_cast<JpegReader*>(common->client_data)->decoder.input_scan_number > kMaxScans) {
    abandon(common);
  }
}

// JPEG files hold the inks inverted.
void inks_to_light(uint8_t* pixel, int64_t count) {
  for (; count > 0; --count, pixel += kPixelBytes) {
    for (int channel = 0; channel < 3; ++channel) {
      pixel[channel] = static_cast<uint8_t>((pixel[channel] * pixel[3] + 127) / 255);
    }
  }
}

bool read_jpeg(JpegReader& reader, Bytes stream, Canvas& canvas) {
  if (setjmp(reader.failure) != 0) return false;
  jpeg_decompress_struct& decoder = reader.decoder;
  jpeg_create_decompress(&decoder);
  decoder.progress = &reader.progress;
  jpeg_mem_src(&decoder, stream.data(), stream.size());
  jpeg_read_header(&decoder, TRUE);
  const bool inks = decoder.num_components == 4;
  decoder.out_color_space = inks ? JCS_CMYK : JCS_EXT_RGBX;
  const int64_t width = decoder.image_width;
  uint8_t* const pixels = canvas.allocate(decoder.image_height, width);
  if (pixels == nullptr) return false;
  // The coefficients of the whole image wait for the last scan.
  const int64_t coefficients = width * decoder.image_height * decoder.num_components;
  if (jpeg_has_multiple_scans(&decoder) != 0 && !canvas.reserve(coefficients, sizeof(JCOEF))) {
    return false;
  }
  jpeg_start_decompress(&decoder);
  while (decoder.output_scanline < decoder.output_height) {
    uint8_t* row = pixels + decoder.output_scanline * width * kPixelBytes;
    if (jpeg_read_scanlines(&decoder, &row, 1) != 1) return false;
    if (inks) inks_to_light(row, width);
  }
  return true;
}

}  // namespace

bool decode_jpeg(Bytes stream, Canvas& canvas) {
  JpegReader reader = {};
  reader.decoder.err = jpeg_std_error(&reader.errors);
  reader.decoder.client_data = &reader;
  reader.errors.error_exit = abandon;
  reader.errors.emit_message = refuse_truncation;
  reader.progress.progress_monitor = limit_scans;
  const bool decoded = read_jpeg(reader, stream, canvas);
  jpeg_destroy_decompress(&reader.decoder);
  return decoded;
}

}  // namespace sard::codecs
