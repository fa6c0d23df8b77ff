// Keeps idle frames, so that a run finds its plan and arena ready, and decides when they go.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "base/function_ref.h"
#include "runtime/frame.h"

namespace sard {

// Holds no lock, so a fork cannot leave it locked.
class FramePool {
 public:
  FramePool(std::unique_ptr<const Program> program, Threads threads)
      : program_(std::move(program)), threads_(threads) {}
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;
  ~FramePool();

  // Calls `run` with a frame. If memory runs out while some is kept from earlier runs, frees that
  // and calls `run` again, if its inputs are intact. Without `keeps_memory`, only the frames of
  // small runs are left after it.
  void use(bool keeps_memory, FunctionRef<void(Frame&)> run);

 private:
  struct Entry;

  std::unique_ptr<Entry> take();
  void put(std::unique_ptr<Entry> entry);
  void give_back(std::unique_ptr<Entry> entry, bool keeps_memory);
  bool discard_frames_above(int64_t run_bytes);

  std::unique_ptr<const Program> program_;
  Threads threads_;
  std::array<std::atomic<Entry*>, 64> idle_{};
  std::atomic<int64_t> most_bytes_ = 0;  // No idle frame has served a larger run.
};

}  // namespace sard
