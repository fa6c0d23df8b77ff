// PBM, PGM and PPM, each as text (P1 to P3) or in binary (P4 to P6).
#include "codecs/formats.h"

namespace sard::codecs {
namespace {

constexpr int64_t kMissing = -1;

class PnmReader {
 public:
  explicit PnmReader(Bytes rest) : rest_(rest) {}

  int64_t remaining() const { return std::ssize(rest_); }

  int64_t number(int most_digits = 9) {
    skip_blanks();
    int64_t value = kMissing;
    for (; most_digits > 0 && !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; --most_digits) {
      value = std::max<int64_t>(value, 0) * 10 + (binary(1) - '0');
    }
    return value;
  }

  int64_t binary(int bytes) {
    if (remaining() < bytes) return kMissing;
    const int64_t value = bytes == 1 ? rest_[0] : rest_[0] << 8 | rest_[1];
    rest_ = rest_.subspan(bytes);
    return value;
  }

 private:
  void skip_blanks() {
    for (bool in_comment = false; !rest_.empty(); rest_ = rest_.subspan(1)) {
      const uint8_t next = rest_[0];
      in_comment = next == '#' || (in_comment && next != '\n' && next != '\r');
      if (!in_comment && next != ' ' && (next < '\t' || next > '\r')) return;
    }
  }

  Bytes rest_;
};

bool read_bitmap_row(PnmReader& reader, bool text, int64_t width, uint8_t* to) {
  int64_t bits = 0;
  for (int64_t x = 0; x < width; ++x) {
    if (text || x % 8 == 0) bits = text ? reader.number(1) : reader.binary(1);
    if (bits == kMissing) return false;
    const bool black = (text ? bits : bits >> (7 - x % 8) & 1) != 0;
    std::fill_n(to + x * kPixelBytes, 3, black ? 0 : 255);
  }
  return true;
}

bool read_sample_row(PnmReader& reader, bool text, int channels, int64_t largest, int64_t width,
                     uint8_t* to) {
  for (; width > 0; --width, to += kPixelBytes) {
    for (int channel = 0; channel < channels; ++channel) {
      const int64_t sample = text ? reader.number() : reader.binary(largest > 255 ? 2 : 1);
      if (sample == kMissing) return false;
      to[channel] = to_byte(std::min(sample, largest), largest);
    }
    if (channels == 1) to[1] = to[2] = to[0];
  }
  return true;
}

}  // namespace

bool decode_pnm(Bytes stream, Canvas& canvas) {
  if (stream.size() < 2 || stream[1] < '1' || stream[1] > '6') return false;
  const bool text = stream[1] <= '3';
  const bool bitmap = stream[1] == '1' || stream[1] == '4';
  const int channels = stream[1] == '3' || stream[1] == '6' ? 3 : 1;
  PnmReader reader(stream.subspan(2));
  const int64_t width = reader.number();
  const int64_t height = reader.number();
  const int64_t largest = bitmap ? 1 : reader.number();
  reader.binary(1);  // One blank ends the header.
  if (width <= 0 || height <= 0 || largest <= 0 || largest > UINT16_MAX ||
      width * height / 8 > reader.remaining()) {
    return false;
  }
  uint8_t* const pixels = canvas.allocate(height, width);
  if (pixels == nullptr) return false;
  for (int64_t y = 0; y < height; ++y) {
    uint8_t* const row = pixels + y * width * kPixelBytes;
    const bool whole = bitmap ? read_bitmap_row(reader, text, width, row)
                              : read_sample_row(reader, text, channels, largest, width, row);
    if (!whole) return false;
  }
  return true;
}

}  // namespace sard::codecs
