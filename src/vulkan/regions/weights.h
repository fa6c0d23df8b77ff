// A session's constants on the device. They lie side by side in a few large buffers.
#pragma once

#include <deque>
#include <map>

#include "base/function_ref.h"
#include "tensor/tensor.h"
#include "vulkan/device/commands.h"
#include "vulkan/device/device.h"

namespace sard::vulkan {

struct Weights {
  std::vector<SharedBuffer> buffers;
  std::deque<Place> places;  // the start of each buffer
};

class WeightUploader {
 public:
  WeightUploader(Device& device, Counters& counters)
      : device_(device), counters_(counters), commands_(device) {}

  // A layout of a constant is uploaded only the first time. The constant must outlive the uploader.
  Span add(const Tensor& constant, const std::string& layout, int64_t words,
           FunctionRef<void(uint32_t* words)> arrange);
  Span add(const Tensor& constant);

  // Completes what has been added.
  void flush();

  const std::shared_ptr<Weights>& weights() const { return weights_; }

 private:
  Span reserve(int64_t words);

  Device& device_;
  Counters& counters_;
  std::shared_ptr<Weights> weights_ = std::make_shared<Weights>();
  std::map<std::pair<const void*, std::string>, Span> known_;
  int64_t used_ = 0;  // of the last buffer
  int64_t total_ = 0;
  SharedBuffer staging_;
  Place staging_place_;
  int64_t staged_ = 0;
  Commands commands_;
};

}  // namespace sard::vulkan
