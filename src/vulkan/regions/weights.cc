#include "vulkan/regions/weights.h"

#include "vulkan/device/formats.h"

namespace sard::vulkan {
namespace {

constexpr int64_t kSmallestBufferWords = 1 << 14;
constexpr int64_t kLargestBufferWords = 1 << 24;

}  // namespace

// Buffers grow with the model, so that a small one takes little.
Span WeightUploader::reserve(int64_t words) {
  if (weights_->buffers.empty() || used_ + words > weights_->buffers.back()->words) {
    const int64_t usual = std::clamp(total_ / 2, kSmallestBufferWords, kLargestBufferWords);
    weights_->buffers.push_back(device_.memory().take(Memory::kDevice, std::max(words, usual)));
    weights_->places.push_back({weights_->buffers.back().get()});
    used_ = 0;
  }
  const Span span = {&weights_->places.back(), used_, words};
  used_ = round_up(used_ + words, device_.limits().alignment_words);
  total_ += words;
  return span;
}

Span WeightUploader::add(const Tensor& constant, const std::string& layout, int64_t words,
                         FunctionRef<void(uint32_t*)> arrange) {
  Span& span = known_[{constant.bytes(), fmt::format("{} {}", to_string(constant), layout)}];
  if (span) return span;
  span = reserve(words);
  if (words == 0) return span;
  if (!staging_ || staged_ + words > staging_->words) {
    flush();
    if (!staging_ || words > staging_->words) {
      staging_.reset();
      staging_ = device_.memory().take(Memory::kUpload, std::max(words, kSmallestBufferWords));
      staging_place_ = {staging_.get()};
    }
  }
  if (staged_ == 0) commands_.begin(0);
  arrange(staging_->mapped + staged_);
  commands_.copy({&staging_place_, staged_, words}, span);
  staged_ += round_up(words, 2);  // An int64 is aligned.
  counters_.weight_bytes += words * kWordBytes;
  return span;
}

Span WeightUploader::add(const Tensor& constant) {
  return add(constant, "", word_count(constant),
             [&](uint32_t* words) { write_words(constant, words); });
}

void WeightUploader::flush() {
  if (std::exchange(staged_, 0) == 0) return;
  commands_.end();
  commands_.run();
}

}  // namespace sard::vulkan
