#include "runtime/frame_pool.h"

#include <algorithm>

#include "base/spare_blocks.h"

namespace sard {
namespace {

// After each series of runs on a frame, those frames go that have served a much larger run.
constexpr int kRunsInSeries = 16;
constexpr int64_t kMuchLarger = 4;
// The memory of a smaller run is not worth the time of planning it again.
constexpr int64_t kSmallRunBytes = int64_t{1} << 20;

}  // namespace

struct FramePool::Entry {
  Entry(const Program& program, Threads threads) : frame(program, threads) {}

  Frame frame;
  int64_t most_bytes = 0;  // of any run
  int64_t series_bytes = 0;
  int64_t runs = 0;
};

FramePool::~FramePool() {
  for (std::atomic<Entry*>& place : idle_) delete place.load();
}

[[gnu::flatten]] void FramePool::use(bool keeps_memory, FunctionRef<void(Frame&)> run) {
  std::unique_ptr<Entry> entry;
  try {
    entry = take();
    run(entry->frame);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfMemory) throw;
    const bool was_used = entry && entry->runs > 0;
    const bool can_repeat = !entry || !entry->frame.has_overwritten_inputs();
    entry.reset();
    if ((!discard_frames_above(-1) && !was_used) || !can_repeat) throw;
    const BudgetScope afresh(MemoryBudget::current());  // refunds the first attempt's strings
    entry = std::make_unique<Entry>(*program_, threads_);
    run(entry->frame);
  }
  give_back(std::move(entry), keeps_memory);
}

std::unique_ptr<FramePool::Entry> FramePool::take() {
  for (std::atomic<Entry*>& place : idle_) {
    if (place.load(std::memory_order_relaxed) == nullptr) continue;
    if (Entry* entry = place.exchange(nullptr)) return std::unique_ptr<Entry>(entry);
  }
  return std::make_unique<Entry>(*program_, threads_);
}

void FramePool::put(std::unique_ptr<Entry> entry) {
  const int64_t bytes = entry->most_bytes;
  for (std::atomic<Entry*>& place : idle_) {
    entry.reset(place.exchange(entry.release()));
    if (!entry) break;
  }
  int64_t most = most_bytes_.load();
  while (most < bytes && !most_bytes_.compare_exchange_weak(most, bytes)) continue;
}

void FramePool::give_back(std::unique_ptr<Entry> entry, bool keeps_memory) {
  entry->series_bytes = std::max(entry->series_bytes, entry->frame.take_run_bytes());
  entry->most_bytes = std::max(entry->most_bytes, entry->series_bytes);
  int64_t ceiling = INT64_MAX;
  if (++entry->runs % kRunsInSeries == 0)
    ceiling = kMuchLarger * std::max(std::exchange(entry->series_bytes, 0), kSmallRunBytes);
  if (!keeps_memory) ceiling = kSmallRunBytes;
  put(std::move(entry));
  const bool discarded = most_bytes_.load() > ceiling && discard_frames_above(ceiling);
  if (discarded || !keeps_memory) spare_blocks::clear();
}

// Returns whether there were any.
bool FramePool::discard_frames_above(int64_t run_bytes) {
  most_bytes_ = 0;
  bool discarded = false;
  std::array<std::unique_ptr<Entry>, std::tuple_size_v<decltype(idle_)>> entries;
  for (size_t index = 0; index < idle_.size(); ++index)
    entries[index].reset(idle_[index].exchange(nullptr));
  for (std::unique_ptr<Entry>& entry : entries) {
    if (entry && entry->most_bytes <= run_bytes) put(std::move(entry));
    discarded |= entry != nullptr;
  }
  return discarded;
}

}  // namespace sard
