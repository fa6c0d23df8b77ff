#include "image_arguments.h"

#include <sard/tools.h>

#include <array>
#include <charconv>
#include <cmath>

#include "assignments.h"
#include "text.h"

namespace sard::cli {
namespace {

// One number stands for all three channels.
std::array<float, 3> parse_channels(std::string_view text) {
  std::vector<float> numbers;
  for (size_t start = 0; start <= text.size();) {
    const std::string_view part = text.substr(start, text.find(',', start) - start);
    float number = NAN;
    const char* end = part.data() + part.size();
    if (std::from_chars(part.data(), end, number).ptr != end) number = NAN;
    numbers.push_back(number);
    start += part.size() + 1;
  }
  if (numbers.size() == 1) numbers.resize(3, float{numbers[0]});
  if (numbers.size() != 3 || !std::isfinite(numbers[0] + numbers[1] + numbers[2]))
    refuse("'{}' is not one number, or three with commas between them", text);
  return {numbers[0], numbers[1], numbers[2]};
}

}  // namespace

bool ImageArguments::is_image(const std::filesystem::path& path) {
  constexpr std::array kEndings = {".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff"};
  std::string ending = path.extension().string();
  for (char& letter : ending)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::ranges::count(kEndings, ending) > 0;
}

void ImageArguments::declare(Arguments& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--image-size HEIGHTxWIDTH", &size_, "Of images (default: the input's, or else their own)"},
       {"--resize crop|stretch|SIDE", &resize_,
        "SIDE scales the shorter side to it, then crops (default: crop)"},
       {"--mean R,G,B", &mean_, "Subtracted from pixels in [0, 1] (default: 0)"},
       {"--std R,G,B", &deviation_, "Divides them after that (default: 1)"},
       {"--bgr", &is_bgr_, "Blue comes first, in --mean and --std too"}});
}

Value ImageArguments::read(const std::filesystem::path& path, const Port& port) const {
  const detail::Owned<SardImageOptions, sard_image_options_release> owned(
      detail::create<SardImageOptions>(sard_image_options_create));
  SardImageOptions* options = owned.get();
  if (!size_.empty()) {
    // Without an 'x', both parts are the whole.
    const size_t cross = size_.find('x');
    check(sard_image_options_set_size(options, parse_size(size_.substr(0, cross)),
                                      parse_size(size_.substr(cross + 1))));
  }
  if (resize_ == "stretch") {
    check(sard_image_options_stretch(options));
  } else if (resize_ != "crop") {
    check(sard_image_options_set_short_side(options, parse_size(resize_)));
  }
  if (is_bgr_) check(sard_image_options_use_bgr(options));
  check(sard_image_options_normalize(options, parse_channels(mean_).data(),
                                     parse_channels(deviation_).data()));
  return Value(
      detail::create<SardValue>(sard_image_read, path.string().c_str(), port.handle, options));
}

}  // namespace sard::cli
