// Keeps idle frames, so that a run finds its plan and arena ready.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "runtime/frame.h"

namespace sard {

// Holds no lock, so a fork cannot leave it locked.
class FramePool {
 public:
  FramePool(std::unique_ptr<const Program> program, Threads threads)
      : program_(std::move(program)), threads_(threads) {}
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;
  ~FramePool() {
    for (std::atomic<Frame*>& place : idle_) delete place.load();
  }

  std::unique_ptr<Frame> take() {
    for (std::atomic<Frame*>& place : idle_) {
      if (place.load(std::memory_order_relaxed) == nullptr) continue;
      if (Frame* frame = place.exchange(nullptr)) return std::unique_ptr<Frame>(frame);
    }
    return std::make_unique<Frame>(*program_, threads_);
  }

  void give_back(std::unique_ptr<Frame> frame) {
    for (std::atomic<Frame*>& place : idle_) {
      frame.reset(place.exchange(frame.release()));
      if (!frame) return;
    }
  }

 private:
  std::unique_ptr<const Program> program_;
  Threads threads_;
  std::array<std::atomic<Frame*>, 64> idle_{};
};

}  // namespace sard
